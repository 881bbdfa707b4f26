#include "placement/paged/paged.hpp"

namespace snug {

Block* Paged::supply(const Need& need, Effort effort) {
  leave_the_host(need, effort);
  // An old alias can be dropped only once it is known to be idle.
  if (effort == Effort::within_budget && aliases_.crowded()) {
    // Seldom, since it may block.
    shared_.order.fence_device_synced(4 * shared_.budget.peak_with(need));
    shared_.order.poll(need.timeline);
  }
  // Keeping the zones separate matters less than the request.
  Need wanted = need;
  if (effort == Effort::last) wanted.zone = need.zone == Zone::small ? Zone::large : Zone::small;

  if (fit_.guards_frontier && effort == Effort::within_budget) {
    if (Block* block = fit_.take(need)) return block;
    if (Block* frontier = fit_.find(need)) {
      pages_.sweep();
      return annex_.spare_frontier(need, frontier);
    }
  }

  // There can be a million free blocks, and growing by a page is cheaper than walking them.
  const std::size_t tries = effort >= Effort::tight ? unlimited : tuning::blocks_looked_at;
  if (effort == Effort::within_budget && affinity_.lasts(need)) {
    if (Block* block = fit_.take(need)) return block;
    if (Block* loan = lender_.lend_own(need)) return loan;
    if (Block* block = fit_.search(need, tries)) return block;
  }
  space_.adopt(wanted, effort >= Effort::tight ? 0 : std::min(wanted.size, mib) / 2, tries);
  if (Block* block = fit_.take(wanted)) return block;
  if (Block* block = fit_.search(wanted, tries)) return block;
  // The guard costs a miss at most, so only a job that misses anyway has it.
  if (lender_.serves(need)) fit_.guards_frontier = effort < Effort::tight;
  return find_memory(wanted, effort);
}

// Where no page moves, free host pages would go on serving a job that fits the device again.
void Paged::leave_the_host(const Need& need, Effort effort) {
  const Usage& usage = shared_.usage;
  if (usage.spilled() == 0 || usage.overflow_mode() != Overflow::Mode::closed) return;
  if (effort < Effort::tight && usage.device_room(shared_.memory->info().free) >= need.size)
    releaser_.release_spilled();
}

Block* Paged::find_memory(const Need& need, Effort effort) {
  pages_.sweep();
  const Bounds bounds = shared_.budget.bounds(aim_for(need), effort);
  // It may have been the mappings of aliases that the driver refused.
  const bool lending = lender_.serves(need) && effort < Effort::frugal;
  const bool roomy = lending && effort < Effort::tight;
  const std::size_t held_at_first = shared_.usage.held();
  for (;;) {
    Spot spot = grower_.spot_for(need, effort);
    const Block* perch = roomy ? annex_.keep_off_perch(need, spot) : nullptr;
    std::size_t growth = spot.lacking_bytes;
    if (growth == 0) return annex_.place(need, spot.first, spot.address, nullptr);

    if (lending) {
      const Pressure pressure =
          roomy ? pressure_of(need, growth, bounds) : Pressure::short_of_memory;
      const bool keeps_away = pressure < Pressure::at_any_price && annex_.needs_the_holes(perch);
      if (Block* loan = keeps_away ? nullptr : lender_.lend(need, pressure, growth)) return loan;
    } else if (releaser_.trade(spot, need, bounds, effort)) {
      continue;
    }

    // Growth for a loan may never bring one: the lender looks at the largest holes only, and in the
    // annex each piece lies apart from the last.
    if (shared_.usage.held() >= held_at_first + need.size) growth = spot.lacking_bytes;
    if (!shared_.budget.allows(growth, bounds)) return nullptr;
    if (lending) affinity_.note_growth(need, growth);
    Block* fresh = grower_.grow(need, spot, growth, roomy);
    if (growth == spot.lacking_bytes) return annex_.place(need, fresh, spot.address, perch);
  }
}

std::size_t Paged::aim_for(const Need& need) const {
  const std::size_t peak = shared_.budget.peak_with(need);
  // Small blocks cannot borrow, and trading a big page for them would only have to be undone.
  std::size_t slack = 2 * tuning::slack_for(peak);
  if (need.zone == Zone::large) {
    const std::size_t all = tuning::aliases_for_all_slack;
    const std::size_t earned = lender_.serves(need) ? std::min(aliases_.all().size(), all) : all;
    slack = tuning::slack_for(peak / all * earned);
  }
  return peak +
         (shared_.memory.traits().pages_are_cheap ? slack / tuning::cheap_slack_share : slack);
}

Pressure Paged::pressure_of(const Need& need, std::size_t growth, const Bounds& bounds) {
  const std::size_t size = shared_.usage.held() + growth;
  if (size > shared_.budget.ceiling(growth)) return Pressure::at_any_price;
  if (shared_.usage.host_room() > 0) return Pressure::at_any_price;
  if (size <= bounds.soft) return Pressure::none;
  if (affinity_.host_has_time(need)) return Pressure::at_any_price;
  // Left alone, the holes of buffers that are remade in turn merge, and hold the next ones. Loans
  // would scatter the buffers, and then each of them would need a loan.
  const std::size_t peak = shared_.budget.peak_with(need);
  const std::size_t slack = peak / tuning::regrowth_slack_share;
  const bool rolls =
      need.size <= slack && size <= peak + slack && fit_.is_regrowth(need, shared_.order.now());
  return rolls ? Pressure::none : Pressure::over_budget;
}

Block* Paged::take_at(Address address, const Need& need) {
  Block* first = space_.block_at(address);
  if (first == nullptr) return lender_.lend_at(address, need);
  for (const Block* block = first; block != nullptr && block->free_for(need.timeline);
       block = block->after) {
    if (block->end() >= address + need.size) return space_.cut(first, address, need.size);
  }
  return nullptr;
}

void Paged::release_unused() {
  const std::size_t before = shared_.usage.held();
  releaser_.release_idle_if([&](const Page& page) { return unused_.is_chosen(page); });
  if (shared_.usage.held() < before) releaser_.start_afresh();
}

void Paged::remove_views(Span span) {
  std::vector<Span> viewed;
  pages_.for_each(span, [&](const Page& page) {
    if (!page.views.empty()) viewed.insert(viewed.begin(), page);
  });
  aliases_.remove_views(viewed);
}

void Paged::for_each_page_under(Span block,
                                const std::function<void(const Page&, Address)>& visit) const {
  if (const Alias* alias = aliases_.around(block.address)) {
    for (const Alias::View& view : alias->views) {
      if (view.overlaps(block)) visit(pages_.at(view.home), view.address);
    }
    return;
  }
  const auto& all = pages_.pages();
  auto it = all.upper_bound(block.address);
  if (it != all.begin() && std::prev(it)->second.overlaps(block)) --it;
  for (; it != all.end() && it->first < block.end(); ++it) visit(it->second, it->first);
}

bool Paged::has_address(Address address) const {
  const auto holds = [&](const Range& range) { return range.contains({address, 1}); };
  return std::ranges::any_of(space_.ranges(), holds) || aliases_.around(address) != nullptr;
}

Patience Paged::patience(const Need& need) {
  if (lender_.serves(need)) return Patience::none;
  // Without aliases, the only way to move the stream's own free pages is to wait for it.
  const bool could_move = !shared_.memory.traits().can_alias && shared_.usage.cached() >= need.size;
  return could_move && releaser_.would_trade(need) ? Patience::wait : Patience::poll;
}

void Paged::describe(const Describe& tell) const {
  for (const Range& range : space_.ranges()) {
    Span run;
    for (const Block* block = range.first;; block = block->after) {
      if (block != nullptr && block->state != BlockState::gap && block->state != BlockState::lent) {
        run = {run.size > 0 ? run.address : block->address, run.size + block->size};
        continue;
      }
      if (run.size > 0) tell(Change::mapped, std::exchange(run, {}), range.first->zone);
      if (block == nullptr) break;
    }
  }
}

}  // namespace snug
