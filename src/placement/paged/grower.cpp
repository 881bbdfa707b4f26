#include "placement/paged/grower.hpp"

namespace snug {

Spot Grower::spot_for(const Need& need, Effort effort) {
  Address& last = last_spot_[need.zone];
  std::optional<Spot> spot;
  const bool tight = effort >= Effort::tight;
  if (!tight) spot = find_spot(space_, need, shared_.granularity(), {.near = last});
  while (!spot) {
    spot = find_spot(space_, need, shared_.granularity(), {.near = {}, .in_annex = tight});
    if (!spot) add_range(need.zone, need.padded_size());
  }
  last = spot->address;
  return std::move(*spot);
}

void Grower::add_range(Zone zone, std::size_t bytes) {
  const std::size_t least = align_up(bytes, shared_.granularity());
  std::size_t size = shared_.memory.traits().range_size;
  if (shared_.usage.pool() != no_pool)
    size /= zone == Zone::small ? tuning::small_pool_ranges : tuning::large_pool_ranges;
  size = std::max(align_up(size, shared_.granularity()), least);
  Address address = 0;
  while (address == 0) {
    try {
      address = shared_.memory->reserve(size);
    } catch (const Failure& failure) {
      if (failure.cause() != Cause::out_of_memory || size == least) throw;
      size = std::max(align_up(size / 2, shared_.granularity()), least);
    }
  }
  undo_on_failure([&] { space_.add_range(zone, address, size); },
                  [&] { shared_.memory->unreserve(address, size); });
}

Block* Grower::grow(const Need& need, const Spot& spot, std::size_t bytes, bool ahead) {
  const std::size_t size = shared_.usage.held() + bytes;
  const std::size_t ceiling = shared_.budget.ceiling(bytes);
  fit_.cuts_both_ends = size + (size / tuning::nearly_full_share) > ceiling;
  const std::size_t spare = ahead ? minus_or_zero(ceiling, size) : 0;
  return space_.merge_run(add_pages(sizes_.plan(need, spot, bytes, spare), need.zone),
                          need.timeline);
}

Block* Grower::add_pages(std::span<const Span> spans, Zone zone) {
  pages_.add(spans, zone);
  auto next = spans.begin();
  Block* last = nullptr;
  undo_on_failure(
      [&] {
        for (; next != spans.end(); ++next) last = space_.back(zone, next->address, next->size);
      },
      [&] {
        for (; next != spans.end(); ++next) pages_.discard(next->address);
      });
  return last;
}

Block* Grower::isolate(const Need& need) {
  pages_.sweep();
  const std::size_t size = align_up(need.size, shared_.granularity());
  if (shared_.usage.held() + size > shared_.usage.limits().hard) return nullptr;
  const Span page{place_between_guards(need, size), size};
  Block* fresh = add_pages({&page, 1}, need.zone);
  next_guarded_[need.zone] = page.end();
  const Address address = align_down(page.end() - need.size, need.alignment);
  return space_.cut(fresh, address, page.end() - address);
}

// Each place lies above the last, so that a stale pointer faults for as long as possible.
Address Grower::place_between_guards(const Need& need, std::size_t size) {
  const std::size_t guard = std::max(shared_.granularity(), 64 * kib);
  const std::size_t alignment = std::max(need.alignment, shared_.granularity());
  for (;; add_range(need.zone, alignment + size + (2 * guard))) {
    const auto& gaps = space_.gaps(need.zone);
    for (const Address from : {next_guarded_[need.zone], Address{0}}) {
      auto it = gaps.upper_bound(from);
      if (it != gaps.begin()) --it;
      for (; it != gaps.end(); ++it) {
        const Address begin = align_up(std::max(it->first, from) + guard, alignment);
        if (begin + size + guard <= it->second->end()) return begin;
      }
    }
  }
}

}  // namespace snug
