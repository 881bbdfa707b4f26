// The `idle_reclaim` setting.
#pragma once

#include "placement/look.hpp"

namespace snug {

class LockedHeap;

// What is remembered of a heap from one look to the next.
struct LastLook {
  Tick tick = 0;
  std::uint64_t uses = 0;
  Moment unused_since;
  Moment next_wait;  // For the devices, after one that was in vain.
};

// How often to call the next function, so that memory goes within a quarter of the period after it
// is due. Zero for zero.
std::chrono::microseconds time_between_looks(std::chrono::milliseconds period);

// Takes a look at the heap, and releases what the looks since `now - period` have found unused.
// While there is no such memory, it leaves the blocks as they are, apart from collecting frees that
// would otherwise stay pending.
void reclaim_unused(LockedHeap& locked, Moment now, Moment::duration period);

}  // namespace snug
