#pragma once

#include "pages/mover.hpp"
#include "runtime/heap_lock.hpp"

namespace snug {

struct AlsoKept {
  bool freed = false;  // The contents of freed buffers that a graph may read.
  bool cache = false;  // The cached pages' places, for the wake to fill.
};

// Takes one pool on one device through the steps of sleep, in this order. A released pool may be
// gone by any step after the first, which then does nothing.
class SleepingArena {
 public:
  SleepingArena(LockedHeap& heap, const Arena& arena)
      : heap_(&heap), pool_(arena.plan.pool), serial_(arena.serial), tag_(arena.plan.tag) {}

  // Fails, naming the cause, unless the arena can sleep.
  static void check(const HeapLock& heap, const Arena& arena);
  static void close(const HeapLock& heap, Arena& arena);
  // Returns the size of the pinned memory that `copy` must be given for the contents.
  std::size_t plan(bool keep_contents, AlsoKept also);
  void move_out();
  void move_in(std::span<SleepingArena> waking);  // Those that wake together, with this one.
  void undo_move_in();
  void open();
  void rest_halfway();  // Instead of `open`. It is then as it was before `plan`.

  [[nodiscard]] LockedHeap& heap() const { return *heap_; }
  [[nodiscard]] const std::string& tag() const { return tag_; }
  [[nodiscard]] std::size_t copy_size() const { return mover_ ? mover_->copy_size() : 0; }

  // Null once the arena is gone. The mover must not be used then.
  [[nodiscard]] Arena* find(const HeapLock& heap) const;

  void* copy = nullptr;
  bool halfway = false;  // Closed, but with its pages, while the caller copies its buffers.

 private:
  [[nodiscard]] std::size_t lacking_here(const HeapLock& heap,
                                         std::span<const SleepingArena> waking) const;
  [[nodiscard]] bool cache_would_spill_buffers(const HeapLock& heap) const;
  void give_up_cache(const HeapLock& heap);
  [[nodiscard]] bool moving(const HeapLock& heap) const { return begun_ && find(heap) != nullptr; }

  LockedHeap* heap_;
  PoolId pool_;
  std::uint64_t serial_;
  std::string tag_;
  std::unique_ptr<Mover> mover_;
  bool keeps_cache_ = false;
  bool begun_ = false;  // Until then it has all its pages, and queued work may be using them.
};

}  // namespace snug
