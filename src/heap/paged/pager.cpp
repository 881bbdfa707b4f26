#include "heap/paged/pager.hpp"

#include <algorithm>

#include "heap/pacer.hpp"

namespace snug {
namespace {

// Growth this large is first checked against the device's free memory, so that a hopeless request
// does not take the whole card from other processes on its way to failing.
constexpr std::size_t checked_growth = gib;

// Left to the driver as a last resort: it needs device memory of its own to map pages.
constexpr std::size_t driver_margin = 32 * mib;

std::size_t size_of(const std::vector<IdlePages::Found>& idle) {
  std::size_t bytes = 0;
  for (const IdlePages::Found& each : idle) bytes += each.page.size;
  return bytes;
}

}  // namespace

Pager::Pager(const Shared& shared, FreeSpace& space)
    : space_(space),
      order_(shared.order),
      account_(shared.account),
      memory_(shared.memory),
      pages_(memory_, account_),
      aliases_(memory_, pages_, order_, account_),
      allowance_(order_, account_),
      lender_(shared, space, pages_, aliases_, allowance_),
      sizes_(shared),
      idle_(space, pages_, granularity()),
      sleeper_(space, pages_, aliases_) {}

void Pager::close() {
  aliases_.clear();
  while (!pages_.pages().empty()) pages_.discard(pages_.pages().begin()->second);
  pages_.sweep();
  for (; !space_.ranges().empty(); space_.abandon_last_range()) {
    memory_->unreserve(space_.ranges().back().address, space_.ranges().back().size);
  }
}

Block* Pager::supply(const Need& need, std::size_t peak, Effort effort) {
  pages_.sweep();
  const Bounds bounds = bounds_for(need, peak, effort);
  // It may have been the mappings of aliases that the driver refused.
  const bool lending = lends(need) && effort < Effort::frugal;
  const bool roomy = lending && effort < Effort::tight;
  for (;;) {
    Spot spot = spot_for(need, effort);
    const Block* perch = roomy ? keep_off_perch(need, spot) : nullptr;
    std::size_t growth = spot.lacking_bytes;
    if (growth == 0) return space_.cut(spot.first, spot.address, need.size);

    if (lending) {
      const Pressure pressure =
          roomy ? pressure_of(need, growth, peak, bounds) : Pressure::short_of_memory;
      if (Block* loan = lend(need, pressure, perch, growth)) return loan;
    } else if (trade(spot, need, bounds, effort)) {
      continue;
    }

    if (!may_grow(growth, bounds)) return nullptr;
    if (lending) note_busy_streams(need, growth, peak);
    const std::size_t spare = roomy ? minus_or_zero(ceiling(growth), held() + growth) : 0;
    Block* fresh = grow(need, spot, growth, spare, peak);
    if (growth == spot.lacking_bytes) return place(need, fresh, spot.address, perch);
  }
}

// Returns the perch of a spot that needs growth, if any, and may move the spot to the annex.
const Block* Pager::keep_off_perch(const Need& need, Spot& spot) {
  if (spot.lacking_bytes == 0) return nullptr;
  const Block* perch = perch_of(need, spot.first, sizes_.loading());
  if (perch != nullptr && !pins_.has_lasted(*perch) &&
      (!pins_.blocks_die_young(order_.now()) || sizes_.loading(tuning::growths_to_reopen_annex))) {
    spot = spot_in_annex(std::move(spot), need, granularity());
  }
  return perch;
}

Block* Pager::lend(const Need& need, Pressure pressure, const Block* perch, std::size_t& growth) {
  // A loan would take the pages of the very holes that the annex is there to keep whole.
  const bool keeps_away = perch != nullptr && pressure < Pressure::at_limit &&
                          pins_.blocks_outlive_perches(order_.now());
  return keeps_away ? nullptr : lender_.lend(need, pressure, growth);
}

bool Pager::may_grow(std::size_t growth, const Bounds& bounds) {
  if (held() + growth > bounds.hard) return false;
  return growth < checked_growth || held() + growth <= sizes_.ask_capacity(growth);
}

Block* Pager::place(const Need& need, Block* first, Address address, const Block* perch) {
  Block* block = space_.cut(first, address, need.size);
  if (perch != nullptr) pins_.watch(*block, *perch, order_.now());
  return block;
}

// Growing the annex while the frontier lies free is worth it if the block would split the frontier
// for good. Otherwise the guard is lifted.
Block* Pager::spare_frontier(const Need& need, Block* frontier, std::size_t peak) {
  pages_.sweep();
  const Block* perch = perch_of(need, frontier);
  const Spot there{.first = frontier, .address = align_up(frontier->address, need.alignment)};
  Spot spot = spot_in_annex(there, need, granularity());
  const std::size_t size = held() + spot.lacking_bytes;
  const std::size_t limit = ceiling(spot.lacking_bytes);
  const bool pins = pins_.blocks_outlive_perches(order_.now());
  if (spot.lacking_bytes > 0 && size <= limit && (pins || size <= peak + slack_for(0))) {
    spot.first = grow(need, spot, spot.lacking_bytes, limit - size, peak);
  } else if (spot.lacking_bytes > 0 || spot.first == frontier) {
    space_.guard_frontier(false);
    spot = there;
  }
  return place(need, spot.first, spot.address, perch);
}

Pressure Pager::pressure_of(const Need& need, std::size_t growth, std::size_t peak,
                            const Bounds& bounds) {
  const std::size_t size = held() + growth;
  if (size > ceiling(growth)) return Pressure::at_limit;
  if (size <= bounds.soft) return Pressure::none;
  if (host_has_time(need)) return Pressure::at_limit;
  // Left alone, the holes of buffers that are remade in turn merge, and hold the next ones. Loans
  // would scatter the buffers, and then each of them would need a loan.
  const std::size_t slack = peak / tuning::regrowth_slack_share;
  const bool rolls =
      need.size <= slack && size <= peak + slack && space_.is_regrowth(need, order_.now());
  return rolls ? Pressure::none : Pressure::over_budget;
}

// While the device is far behind, the host's time costs the job nothing.
bool Pager::host_has_time(const Need& need) const {
  // Aliases that are busy cannot make way for new ones.
  if (!space_.keeps_to_own(need) || aliases_.all().size() >= 2 * tuning::most_aliases) return false;
  return Pacer::has_backlog(account_) ||
         space_.busy_bytes_except(need.timeline) >= Pacer::plenty_queued;
}

// What the arena can hold without passing a limit or filling the device.
std::size_t Pager::ceiling(std::size_t growth) {
  return std::min(account_.limits().soft, sizes_.capacity(growth));
}

// If the heap outgrows its budget because of other streams' work, the host is far ahead.
void Pager::note_busy_streams(const Need& need, std::size_t growth, std::size_t peak) {
  if (account_.keeps_pages || held() + growth <= peak + slack_for(peak)) return;
  if (space_.busy_bytes_except(need.timeline) > 4 * slack_for(peak)) space_.set_apart(true);
}

bool Pager::stays_apart(const Need& need) {
  constexpr std::size_t long_calm = 64;
  if (!space_.keeps_to_own(need)) return false;
  const bool calm =
      account_.active == account_.allocated && space_.busy_bytes_except(need.timeline) == 0;
  calm_misses_ = calm ? calm_misses_ + 1 : 0;
  if (calm_misses_ < long_calm && !account_.keeps_pages) return true;
  calm_misses_ = 0;
  space_.set_apart(false);
  return false;
}

Bounds Pager::bounds_for(const Need& need, std::size_t peak, Effort effort) {
  // Small blocks cannot borrow, and trading a big page for them would only have to be undone.
  std::size_t slack = 2 * slack_for(peak);
  if (need.zone == Zone::large) {
    const std::size_t all = tuning::aliases_for_all_slack;
    slack = slack_for(peak / all * (lends(need) ? std::min(aliases_.all().size(), all) : all));
  }
  // Slack spares calls to the driver, which there cost little.
  if (memory_.traits().pages_are_cheap) slack /= 4;
  Bounds bounds = account_.limits();
  bounds.soft = std::max(std::min(peak + slack, bounds.soft), held());
  if (effort == Effort::within_budget) bounds.hard = std::min(bounds.hard, bounds.soft);
  if (effort >= Effort::tight) {
    const std::size_t available = sizes_.ask_capacity();
    bounds.hard = std::min(bounds.hard, available);
    bounds.soft = std::min(
        bounds.soft, effort == Effort::tight ? held() : minus_or_zero(available, driver_margin));
  }
  bounds.soft = std::min(bounds.soft, bounds.hard);
  return bounds;
}

Spot Pager::spot_for(const Need& need, Effort effort) {
  Address& last = last_spot_[need.zone];
  std::optional<Spot> spot;
  const bool tight = effort >= Effort::tight;
  if (!tight) spot = find_spot(space_, need, granularity(), {.near = last});
  while (!spot) {
    spot = find_spot(space_, need, granularity(), {.near = {}, .in_annex = tight});
    if (!spot) add_range(need.zone, need.padded_size());
  }
  last = spot->address;
  return std::move(*spot);
}

void Pager::add_range(Zone zone, std::size_t bytes) {
  const std::size_t least = align_up(bytes, granularity());
  std::size_t size = memory_.traits().range_size;
  // There may be thousands of pools, one for each graph, in the one address space.
  if (account_.pool() != no_pool) size /= zone == Zone::small ? 1024 : 32;
  size = std::max(align_up(size, granularity()), least);
  Address address = 0;
  while (address == 0) {
    try {
      address = memory_->reserve(size);
    } catch (const Failure& failure) {
      if (failure.cause() != Cause::out_of_memory || size == least) throw;
      size = std::max(align_up(size / 2, granularity()), least);
    }
  }
  undo_on_failure([&] { space_.add_range(zone, address, size); },
                  [&] { memory_->unreserve(address, size); });
}

// Returns the free block that holds the last of the new pages, and all that the need may use
// around.
Block* Pager::grow(const Need& need, const Spot& spot, std::size_t bytes, std::size_t spare,
                   std::size_t peak) {
  const std::size_t size = held() + bytes;
  space_.cut_both_ends(size + (size / tuning::nearly_full_share) > ceiling(bytes));
  Block* last = add_pages(sizes_.plan(need, spot, bytes, spare, peak), need.zone);
  return space_.merge_run(last, need.timeline);
}

Block* Pager::add_pages(std::span<const Span> spans, Zone zone) {
  pages_.add(spans, zone);
  auto next = spans.begin();
  Block* last = nullptr;
  undo_on_failure(
      [&] {
        for (; next != spans.end(); ++next) last = space_.back(zone, next->address, next->size);
      },
      [&] {
        for (; next != spans.end(); ++next) pages_.discard(pages_.at(next->address));
      });
  return last;
}

// Releases idle pages by as much as growing at the spot would exceed the budget, but none if that
// would not bring it within the hard bound.
bool Pager::trade(const Spot& spot, const Need& need, const Bounds& bounds, Effort effort) {
  const std::size_t size = held() + spot.lacking_bytes;
  if (size <= bounds.soft) return false;
  const bool forced = effort >= Effort::tight || must_trade(spot.lacking_bytes);
  if (!forced && !allowance_.covers(tuning::cost_of_trading, size - bounds.soft)) return false;
  const auto idle = find_idle({spot.address, need.size}, size - bounds.soft);
  if (idle.empty() || size_of(idle) < minus_or_zero(size, bounds.hard)) return false;
  if (!forced) allowance_.spend(Allowance::times(tuning::cost_of_trading, idle.size()));
  release_pages(idle);
  return true;
}

bool Pager::must_trade(std::size_t growth) {
  return memory_.traits().pages_are_cheap || held() + growth > ceiling(growth);
}

bool Pager::would_trade(const Need& need) {
  return must_trade(need.size) || allowance_.covers(tuning::cost_of_trading, need.size);
}

std::vector<IdlePages::Found> Pager::find_idle(Span keep, std::size_t wanted) {
  if (account_.keeps_pages) return {};
  for (TimelineId timeline = idle_timeline + 1; timeline < order_.timeline_count(); ++timeline) {
    space_.make_idle(timeline, order_.passed_up_to(timeline));
  }
  return idle_.find(keep, wanted);
}

void Pager::release_pages(const std::vector<IdlePages::Found>& idle) {
  std::vector<Page> pages;
  pages.reserve(idle.size());
  for (const IdlePages::Found& each : idle) pages.push_back(each.page);
  pages_.reserve_discards(pages.size());
  aliases_.unmap_pages(pages);
  for (const auto& [page, hole] : idle) {
    space_.unback(hole, page.address, page.size);
    pages_.discard(page);
  }
  pages_.sweep();
}

// Releases nothing unless it finds more than `least` bytes.
void Pager::release(std::size_t keep, std::size_t least) {
  pages_.sweep();
  if (account_.cached() <= keep) return;
  const auto idle = find_idle({}, account_.cached() - keep);
  if (size_of(idle) <= least) return;
  release_pages(idle);
  allowance_.note_release();
  space_.set_apart(false);
}

// Where much of the cache is stranded, one page of the least size makes no difference, and the next
// small request would have to make it again.
void Pager::release_surplus(std::size_t keep) {
  const bool hopeless = account_.cached() > keep && account_.cached() - keep > 16 * granularity();
  release(keep, hopeless ? granularity() : 0);
}

void Pager::release_addresses() {
  pages_.sweep();  // A discarded page may still be mapped in a range that looks empty.
  aliases_.remove_idle();
  for (const Range& range : std::vector(space_.ranges())) {
    if (!range.empty()) continue;
    memory_->unreserve(range.address, range.size);
    space_.remove_range(range);
  }
}

}  // namespace snug
