#pragma once

#include "base/check.hpp"
#include "heap/arena.hpp"
#include "heap/live_table.hpp"

namespace snug {

// Takes a block from live through pending to cached, and keeps the statistics of that. The sizes
// are copied, since the compiler must take any store to a counter for one to them.
class LiveBlocks {
 public:
  explicit LiveBlocks(Stats& stats) : stats_(stats) {}

  // The table must have room.
  Address add(Arena& arena, Block* block, std::size_t requested, StreamId stream) {
    const std::size_t size = block->size;
    const Zone zone = zone_of(requested);
    block->arena = &arena;
    block->requested = requested;
    block->stream = stream;
    table.insert(block);
    Stats& stats = stats_;
    ++stats.counts.allocations;
    stats.buffers.add(zone, 1);
    stats.live.add(zone, requested);
    stats.allocated.add(zone, size);
    stats.active.add(zone, size);
    Usage& usage = arena.usage;
    usage.allocated += size;
    usage.active += size;
    usage.peak = std::max(usage.peak, usage.allocated);
    return block->address;
  }

  // A block of a sleeping arena is not `counted` in the statistics.
  void remove(Arena& arena, Block* block, bool counted) {
    const std::size_t size = block->size;
    const std::size_t requested = block->requested;
    table.erase(block);
    Stats& stats = stats_;
    ++stats.counts.frees;
    arena.usage.allocated -= size;
    if (counted) {
      const Zone zone = zone_of(requested);
      stats.buffers.remove(zone, 1);
      stats.live.remove(zone, planted("free_counts_the_rounded_size") ? size : requested);
      stats.allocated.remove(zone, size);
    }
  }

  // Counts a block that has been removed as cached.
  void deactivate(Arena& arena, const Block& block, bool counted) {
    const std::size_t size = block.size;
    arena.usage.active -= size;
    if (counted) stats_.active.remove(zone_of(block.requested), size);
  }

  LiveTable table;

 private:
  Stats& stats_;
};

}  // namespace snug
