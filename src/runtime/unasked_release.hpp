#pragma once

#include "heap/arena.hpp"

namespace snug {

class LockedHeap;

// A pool's own functions run only for the program's own sake.
inline bool may_release_unasked(const Arena& arena) {
  return arena.may_release() && !arena.plan.own_memory;
}

struct UnaskedRelease {
  std::size_t held = 0;  // Before.
  std::size_t bytes = 0;
  bool is_late = false;  // The program was too busy, and another try may do better.
};

// Releases cache at another process's wish, which comes at any moment of the program. It lets the
// program run for a moment, spares what it frees meanwhile, and then waits for the whole device.
// The heap stays locked during that wait, or new frees would merge with the old and none would ever
// be idle. The device has work all the while.
UnaskedRelease release_unasked(LockedHeap& locked, std::size_t bytes, Deadline deadline);

}  // namespace snug
