#pragma once

#include "heap/collector.hpp"

namespace snug {

// Brings back the blocks that other streams used, in a pool whose layout must be the same on all
// ranks. When their work ends differs from rank to rank, so that may not decide. They come back
// after enough later ones have been freed, and their own stream then waits for the others on the
// device. By then that wait is nearly always over.
class Lockstep {
 public:
  Lockstep(StreamOrder& order, PendingFrees& pending, Collector& collector)
      : order_(order), pending_(pending), collector_(collector) {}

  // For a miss: brings back the oldest that are due, until `find` gives a block. When memory is
  // `lacking`, all are due.
  template <typename Find>
  Block* take(Arena& arena, const Need& need, const Stream& stream, bool lacking,
              const Find& find) {
    if (!arena.in_lockstep() || need.timeline == idle_timeline) return nullptr;
    if (!order_.captures.open().empty()) return nullptr;
    while (const PendingFrees::Free* free = next_due(arena, need, lacking)) {
      for (std::size_t i = 0; i < free->others.size(); ++i) {
        order_.follow(free->others[i], free->events.at(i).get(), stream);
      }
      Block* block = free->block;
      const Mark mark = order_.mark(need.timeline, stream.handle, block->size);
      pending_.remove(*free);
      collector_.reuse(block, mark);
      if (Block* found = find()) return found;
    }
    return nullptr;
  }

 private:
  [[nodiscard]] const PendingFrees::Free* next_due(const Arena& arena, const Need& need,
                                                   bool lacking) const {
    const PendingFrees::Free* oldest = nullptr;
    std::size_t count = 0;
    std::size_t bytes = 0;
    for (const PendingFrees::Free& free : pending_.frees()) {
      if (free.block->arena != &arena || free.block->stream != need.owner ||
          free.holds.size() != 1 || free.holds.front() != Hold{arena.plan.pool}) {
        continue;
      }
      if (count++ == 0) oldest = &free;
      bytes += free.block->size;
    }
    const bool heavy = bytes > std::max(arena.usage.peak, tuning::least_excess);
    return lacking || count > (heavy ? tuning::least_lag : tuning::most_lag) ? oldest : nullptr;
  }

  StreamOrder& order_;
  PendingFrees& pending_;
  Collector& collector_;
};

}  // namespace snug
