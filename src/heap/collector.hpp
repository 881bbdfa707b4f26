#pragma once

#include "heap/arenas.hpp"
#include "heap/live_blocks.hpp"
#include "order/pending_frees.hpp"

namespace snug {

// Finds out which frees have finished, and gives their memory to all streams. It never waits.
class Collector {
 public:
  Collector(HeapWide& heap, StreamOrder& order, PendingFrees& pending, Arenas& arenas,
            LiveBlocks& live)
      : heap_(heap), order_(order), pending_(pending), arenas_(arenas), live_(live) {}

  // The asking stream keeps its own blocks: they are of use to it as they are.
  void collect(TimelineId asking = idle_timeline);
  // Whether enough has become pending since then.
  [[nodiscard]] bool is_due() const { return heap_.stats.pending() >= left_ + tuning::least_slack; }
  // The next event to wait for to finish the frees up to `tick`, or null if they have finished.
  std::shared_ptr<Event> next_wait(Tick tick, Blocking blocking = Blocking::yes);
  // For a freed block that waits for nothing but the mark.
  void reuse(Block* block, Mark mark);

 private:
  [[nodiscard]] bool stays_with(TimelineId timeline, const Arena& arena) const;
  void unpin(Arena& arena);

  HeapWide& heap_;
  StreamOrder& order_;
  PendingFrees& pending_;
  Arenas& arenas_;
  LiveBlocks& live_;
  std::size_t left_ = 0;
};

}  // namespace snug
