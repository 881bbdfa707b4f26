// The C API: statistics.
#include "api/arguments.hpp"

using namespace snug;

namespace {

template <typename Select>
snug_usage usage_of(const Stats& stats, const Select& select) {
  const auto convert = [&](const ZonedCounter& zoned) {
    const Counter counter = select(zoned);
    return snug_counter{counter.current(), counter.peak(), counter.added(), counter.removed()};
  };
  return {convert(stats.live), convert(stats.allocated), convert(stats.active),
          convert(stats.held)};
}

snug_stats to_public(const Stats& stats) {
  return {
      .all = usage_of(stats, [](const auto& c) { return c.all; }),
      .small = usage_of(stats, [](const auto& c) { return c.by_zone[Zone::small]; }),
      .large = usage_of(stats, [](const auto& c) { return c.by_zone[Zone::large]; }),
      .cached_bytes = stats.cached(),
      .pending_bytes = stats.pending(),
      .allocations = stats.counts.allocations,
      .frees = stats.counts.frees,
      .out_of_memory = stats.counts.out_of_memory,
      .driver_calls = stats.counts.driver_calls,
  };
}

}  // namespace

snug_status snug_get_stats(snug_allocator* allocator, int device, snug_stats* stats) {
  return status_of([&] {
    sized_stats.write(required(stats, "stats"), to_public(heap_of(allocator, device).stats()));
  });
}

snug_status snug_reset_peaks(snug_allocator* allocator, int device) {
  return status_of([&] { heap_of(allocator, device).reset_peaks(); });
}

snug_status snug_reset_totals(snug_allocator* allocator, int device) {
  return status_of([&] { heap_of(allocator, device).reset_totals(); });
}
