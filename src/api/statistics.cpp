// The C API: statistics.

#include "api/arguments.hpp"
#include "features/summary/summary.hpp"

using namespace snug;

namespace {

snug_counter counter_of(const Counter& counter) {
  return {counter.current(), counter.peak(), counter.added(), counter.removed()};
}

// Of all requests, or of one zone's.
snug_counter counter_of(const ZonedCounter& zoned, std::optional<Zone> zone) {
  return counter_of(zone ? zoned.of(*zone) : zoned.all);
}

snug_usage usage_of(const Stats& stats, std::optional<Zone> zone) {
  return {counter_of(stats.live, zone), counter_of(stats.allocated, zone),
          counter_of(stats.active, zone), counter_of(stats.held, zone)};
}

snug_tally tally_of(const Stats& stats, std::optional<Zone> zone) {
  return {counter_of(stats.buffers, zone), counter_of(stats.pieces, zone)};
}

snug_stats to_public(const Stats& stats) {
  return {
      .all = usage_of(stats, {}),
      .small = usage_of(stats, Zone::small),
      .large = usage_of(stats, Zone::large),
      .cached_bytes = stats.cached(),
      .pending_bytes = stats.pending(),
      .allocations = stats.counts.allocations,
      .frees = stats.counts.frees,
      .out_of_memory = stats.counts.out_of_memory,
      .driver_calls = stats.counts.driver_calls,
      .shortages = stats.counts.shortages,
      .all_tally = tally_of(stats, {}),
      .small_tally = tally_of(stats, Zone::small),
      .large_tally = tally_of(stats, Zone::large),
      .spilled = counter_of(stats.spilled),
      .moves = stats.counts.moves,
      .moved_in_bytes = stats.counts.moved_in,
      .moved_out_bytes = stats.counts.moved_out,
      .moves_timed_out = stats.counts.moves_timed_out,
  };
}

}  // namespace

snug_status snug_get_stats(snug_allocator* allocator, int device, snug_stats* stats) {
  return status_of([&] {
    sized_stats.write(required(stats, "stats"), to_public(heap_of(allocator, device).stats()));
  });
}

snug_status snug_reset_peaks(snug_allocator* allocator, int device) {
  return status_of([&] { HeapLock(heap_of(allocator, device))->stats.reset_peaks(); });
}

snug_status snug_reset_totals(snug_allocator* allocator, int device) {
  return status_of([&] { HeapLock(heap_of(allocator, device))->stats.reset_totals(); });
}

snug_status snug_print_summary(snug_allocator* allocator) {
  return status_of([&] { summary::print(runtime_of(allocator)); });
}
