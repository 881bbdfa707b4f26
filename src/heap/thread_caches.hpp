#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <utility>

#include "base/hot_lines.hpp"
#include "core/block.hpp"
#include "placement/strategy.hpp"

namespace snug {

// Small blocks that one thread has freed, kept whole for its next requests of the same size. Their
// records then stay in that thread's processor. The statistics count them as cached, but their
// strategy has not got them back yet.
class alignas(line_pair) ThreadCache {
 public:
  // Null unless a block of exactly this size was freed on the timeline.
  Block* take(std::size_t size, TimelineId timeline) {
    Block*& head = list_for(size);
    return head != nullptr && head->size == size && head->timeline == timeline ? pop(head)
                                                                               : nullptr;
  }

  // Where there is no room, an old block goes back to the owner too, so that sizes which never come
  // again do not stay.
  void put(Block* block, Mark mark, Strategy& owner) {
    Block*& head = list_for(block->size);
    const bool taken = head != nullptr && head->size != block->size;
    if (taken || bytes_ + block->size > most_bytes) {
      evict(taken ? head : lists_[++evictions_ % lists_.size()], owner);
      owner.give(block, mark);
      return;
    }
    block->set_mark(mark);
    block->next = std::exchange(head, block);
    bytes_ += block->size;
  }

  [[gnu::noinline]] void drain(Strategy& owner) {
    for (Block*& head : lists_) {
      if (bytes_ == 0) return;
      while (head != nullptr) evict(head, owner);
    }
  }

 private:
  // Much more would make requests miss, and a miss drains every cache.
  static constexpr std::size_t most_bytes = mib;

  Block*& list_for(std::size_t size) { return lists_[size / min_alignment % lists_.size()]; }
  Block* pop(Block*& head) {
    bytes_ -= head->size;
    return std::exchange(head, head->next);
  }
  void evict(Block*& head, Strategy& owner) {
    if (head == nullptr) return;
    Block* block = pop(head);
    owner.give(block, block->mark());
  }

  std::array<Block*, 251> lists_{};  // A prime, so that powers of two get lists of their own.
  std::size_t bytes_ = 0;
  std::size_t evictions_ = 0;
};

// The caches of one heap, for its fast path while threads contend for it. They are guarded by the
// heap's lock, so threads may share one. Anything but the fast path drains them first.
class ThreadCaches {
 public:
  ThreadCache& own() {
    static std::atomic<unsigned> threads = 0;
    thread_local const unsigned thread = threads++;
    if (!used_) used_ = true;  // A store would take the line from the other processors.
    return caches_[thread % caches_.size()];
  }

  void drain(Strategy& owner) {
    if (!used_) return;
    used_ = false;
    for (ThreadCache& cache : caches_) cache.drain(owner);
  }

 private:
  std::array<ThreadCache, 16> caches_;
  bool used_ = false;
};

}  // namespace snug
