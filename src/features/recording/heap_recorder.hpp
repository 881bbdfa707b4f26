// Turns a heap's events into records.
#pragma once

#include "features/recording/recorder.hpp"
#include "runtime/heap_lock.hpp"

namespace snug::recording {

// Records the heap with its pools and live buffers, and then all that it does. This takes the place
// of any recorder that it had.
void watch(const HeapLock& heap, Recorder& recorder);
void stop_watching(const HeapLock& heap);

}  // namespace snug::recording
