#include "heap/paged/paged.hpp"

#include <algorithm>

namespace snug {

Block* Paged::supply(const Need& need, std::size_t peak, Effort effort) {
  // An old alias can be dropped only once it is known to be idle.
  if (effort == Effort::within_budget && pager_.crowded()) {
    shared_.order.fence_distrusted(4 * peak);  // Seldom, since it may block.
    shared_.order.poll(need.timeline);
  }
  // Keeping the zones apart matters less than the request.
  Need wanted = need;
  if (effort == Effort::last) wanted.zone = need.zone == Zone::small ? Zone::large : Zone::small;

  if (space_.guards_frontier() && effort == Effort::within_budget) {
    if (Block* block = space_.take(need)) return block;
    if (Block* frontier = space_.best_fit(need)) return pager_.spare_frontier(need, frontier, peak);
  }

  // There can be a million free blocks, and growing by a page is cheaper than walking them.
  const std::size_t tries = effort >= Effort::tight ? unlimited : tuning::blocks_looked_at;
  if (effort == Effort::within_budget && pager_.stays_apart(need)) {
    if (Block* block = space_.take(need)) return block;
    if (Block* loan = pager_.lender().lend_own(need)) return loan;
    if (Block* block = space_.search(need, tries)) return block;
  }
  space_.adopt(wanted, effort >= Effort::tight ? 0 : std::min(wanted.size, mib) / 2, tries);
  if (Block* block = space_.take(wanted)) return block;
  if (Block* block = space_.search(wanted, tries)) return block;
  // The guard costs a miss at most, so only a job that misses anyway has it.
  if (pager_.lends(need)) space_.guard_frontier(effort < Effort::tight);
  return pager_.supply(wanted, peak, effort);
}

Block* Paged::take_at(Address address, const Need& need) {
  Block* first = space_.block_at(address);
  if (first == nullptr) return pager_.lender().lend_at(address, need);
  for (const Block* block = first; block != nullptr && block->free_for(need.timeline);
       block = block->after) {
    if (block->end() >= address + need.size) return space_.cut(first, address, need.size);
  }
  return nullptr;
}

Backing Paged::pages_of(const Block& block) const {
  const Span span{block.address, block.size};
  Backing backing;
  const auto add = [&](Address shown_at, const Page& page) {
    if (backing.pages.empty()) backing.offset = block.address - shown_at;
    backing.pages.push_back({page.handle, page.size});
  };
  if (!block.loan) {
    pager_.pages().for_each(span, [&](const Page& page) { add(page.address, page); });
    return backing;
  }
  for (const Alias::View& view : pager_.aliases().around(block.address)->views) {
    if (view.overlaps(span)) add(view.address, pager_.pages().at(view.home));
  }
  return backing;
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

Patience Paged::patience(const Need& need) {
  if (pager_.lends(need)) return Patience::none;
  // Without aliases, the only way to move the stream's own free pages is to wait for it.
  const bool could_move = !pager_.can_alias() && shared_.account.cached() >= need.size;
  return could_move && pager_.would_trade(need) ? Patience::wait : Patience::poll;
}

}  // namespace snug
