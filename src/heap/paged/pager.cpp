#include "heap/paged/pager.hpp"

#include <algorithm>
#include <functional>

namespace snug {
namespace {

// Growth this large is first checked against the device's free memory, so that a hopeless request
// does not take the whole card from other processes on its way to failing.
constexpr std::size_t checked_growth = gib;

// Left to the driver as a last resort: it needs device memory of its own to map pages.
constexpr std::size_t driver_margin = 32 * mib;
constexpr std::size_t aliases_for_all_slack = 16;

}  // namespace

Pager::Pager(const Shared& shared, FreeSpace& space)
    : space_(space),
      order_(shared.order),
      account_(shared.account),
      memory_(shared.memory),
      pages_(memory_, account_),
      aliases_(memory_, pages_, order_, account_),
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
  for (;;) {
    const Spot spot = spot_for(need);
    std::size_t growth = spot.lacking_bytes;
    if (growth == 0) return space_.cut(spot.first, spot.address, need.size);

    const std::size_t excess = minus_or_zero(held() + growth, bounds.soft);
    if (lending) {
      if (Block* loan = try_to_lend(need, excess > 0, effort, growth)) return loan;
    } else if (excess > 0) {
      const std::size_t least = minus_or_zero(held() + growth, bounds.hard);
      if (trade({spot.address, need.size}, least, excess)) continue;
    }

    if (held() + growth > bounds.hard) return nullptr;
    if (growth >= checked_growth && growth > memory_->info().free) return nullptr;
    if (lending && held() + growth > peak + slack_for(peak)) note_busy_streams(need, peak);
    grow(need, spot, growth, peak);
    if (Block* block = space_.search(need, unlimited)) return block;
  }
}

// The heap is about to outgrow its budget. If other streams' work is why, the host is far ahead.
void Pager::note_busy_streams(const Need& need, std::size_t peak) {
  if (account_.keeps_pages) return;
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
    // The slack is there to spare aliases, so a job earns it by needing them.
    const std::size_t share = lends(need) ? aliases_.all().size() : aliases_for_all_slack;
    slack = slack_for(peak / aliases_for_all_slack * std::min(share, aliases_for_all_slack));
  }
  // Slack spares calls to the driver, which there cost little.
  if (memory_.traits().pages_are_cheap) slack /= 4;
  Bounds bounds = account_.limits();
  bounds.soft = std::max(std::min(peak + slack, bounds.soft), held());
  if (effort == Effort::within_budget) bounds.hard = std::min(bounds.hard, bounds.soft);
  if (effort >= Effort::tight) {
    const std::size_t available = held() + memory_->info().free;
    bounds.hard = std::min(bounds.hard, available);
    bounds.soft = std::min(
        bounds.soft, effort == Effort::tight ? held() : minus_or_zero(available, driver_margin));
  }
  bounds.soft = std::min(bounds.soft, bounds.hard);
  return bounds;
}

Spot Pager::spot_for(const Need& need) {
  for (;;) {
    if (auto spot = find_spot(space_, need, granularity())) return std::move(*spot);
    add_range(need.zone, need.padded_size());
  }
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

// The driver is asked again once the heap has changed by an eighth.
std::size_t Pager::room_for(std::size_t growth) {
  const std::size_t size = held() + growth;
  if (growth <= granularity()) return 0;
  if (size < room_asked_at_ || size > room_asked_at_ + (room_asked_at_ / 8)) {
    capacity_ = held() + memory_->info().free;
    room_asked_at_ = size;
  }
  return minus_or_zero(std::min(capacity_, account_.limits().hard), size);
}

void Pager::grow(const Need& need, const Spot& spot, std::size_t bytes, std::size_t peak) {
  const std::size_t page_size = page_size_for({need.size, peak, room_for(bytes)}, memory_.traits());
  add_pages(cut_into_pages(spot.lacking, bytes, page_size), need.zone);
  space_.adopt(need, granularity(), unlimited);
}

void Pager::add_pages(std::span<const Span> spans, Zone zone) {
  pages_.add(spans, zone);
  auto next = spans.begin();
  undo_on_failure(
      [&] {
        for (; next != spans.end(); ++next) space_.back(zone, next->address, next->size);
      },
      [&] {
        for (; next != spans.end(); ++next) pages_.discard(pages_.at(next->address));
      });
}

// Releases about `wanted` bytes of idle pages outside `keep`, but none if `least` cannot be had.
bool Pager::trade(Span keep, std::size_t least, std::size_t wanted) {
  if (account_.keeps_pages) return false;
  struct Idle {
    Page page;
    Block* hole;
  };
  std::vector<Idle> idle;
  for (TimelineId timeline = 0; timeline < space_.timeline_count(); ++timeline) {
    for (const Zone zone : zones) {
      space_.index(timeline, zone).for_each(granularity(), [&](Block* hole) {
        if (!order_.passed(hole->mark())) return true;
        const Span span{hole->address, hole->size};
        pages_.for_each(span, [&](const Page& page) {
          if (span.contains(page) && !keep.overlaps(page)) idle.push_back({page, hole});
        });
        return true;
      });
    }
  }
  // From the top down: that keeps the rest in one piece, and each page's hole valid.
  std::ranges::sort(idle, std::greater{}, [](const Idle& each) { return each.page.address; });
  std::vector<Page> chosen;
  std::size_t bytes = 0;
  for (const Idle& each : idle) {
    if (bytes >= wanted) break;
    chosen.push_back(each.page);
    bytes += each.page.size;
  }
  if (chosen.empty() || bytes < least) return false;

  pages_.reserve_discards(chosen.size());
  aliases_.unmap_pages(chosen);
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    space_.unback(idle[i].hole, chosen[i].address, chosen[i].size);
    pages_.discard(chosen[i]);
  }
  pages_.sweep();
  return true;
}

void Pager::release(std::size_t keep) {
  pages_.sweep();
  if (account_.cached() > keep && trade({}, 0, account_.cached() - keep)) space_.set_apart(false);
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
