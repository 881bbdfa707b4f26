// Some programs free a temporary just before they launch the kernel that reads it, which other
// allocators forgive. So whatever takes memory away without the program's asking lets it run first.
#pragma once

#include "base/span_set.hpp"
#include "runtime/heap_lock.hpp"

namespace snug {

inline constexpr std::chrono::milliseconds time_to_launch(1);

// Returns once the program has had that time in which the allocator held up neither its calls
// of this heap nor its launches. False at the deadline. The caller does not hold the lock.
bool let_launches_follow(LockedHeap& locked, Deadline deadline);

// The same by one who does. It returns the home addresses of what was freed meanwhile, which must
// be spared. Without a driver there are no launches, and it does nothing.
std::optional<SpanSet> let_program_run(HeapLock& heap, Deadline deadline);

}  // namespace snug
