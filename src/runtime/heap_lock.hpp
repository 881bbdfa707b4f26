#pragma once

#include "runtime/locked_heap.hpp"

namespace snug {

// Holds a heap's lock, and so gives access to its parts.
class HeapLock : public std::unique_lock<TurnLock> {
 public:
  // `how` is a tag of std::unique_lock, if any.
  template <typename... How>
  explicit HeapLock(LockedHeap& heap, How... how) : unique_lock(heap.mutex_, how...), owner(heap) {
    if (owns_lock()) owner.heap_.drain_thread_caches();
  }
  void lock() {
    unique_lock::lock();
    owner.heap_.drain_thread_caches();
  }
  bool try_lock() {
    if (!unique_lock::try_lock()) return false;
    owner.heap_.drain_thread_caches();
    return true;
  }

  Heap& operator*() const { return owner.heap_; }
  Heap* operator->() const { return &owner.heap_; }
  [[nodiscard]] TrackedMemory& memory() const { return owner.memory_; }
  [[nodiscard]] CacheLimits& cache_limits() const { return owner.cache_limits_; }
  [[nodiscard]] LastLook& last_look() const { return owner.last_look_; }

  // Fails for anything but the start of a live buffer. `action` is a verb for the message.
  Block* live_block(void* pointer, const char* action) const;
  [[noreturn]] void refuse_pointer(void* pointer, const char* action) const;
  // A capturing stream is admitted first, and its graphs then hold the block.
  Stream user_of(Block* block, Stream stream, const char* action) const;

  // After a reset of the device. The heap serves nothing until it is rid of them.
  void lose_plain_allocations() const {
    report_on_failure([&] { owner.memory_.end_reset(/*happened=*/true); });
    if (!owner.memory_.has_lost_any()) return;
    owner.largest_fast_ = 0;
    if (owner.poison_) owner.poison_->give_up();
  }

  // Takes the lock again however `step` ends: the heap counts an event's owners under the lock, so
  // a caller that has waited for one must let go of it under the lock too.
  template <typename Step>
  void without_lock(const Step& step) {
    const auto relock = [&] {
      if (!owns_lock()) lock();
    };
    unlock();
    undo_on_failure(step, relock);
    relock();
  }

  LockedHeap& owner;
};

}  // namespace snug
