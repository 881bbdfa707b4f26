#pragma once

#include "placement/paged/free_space.hpp"

namespace snug {

// Chooses the free block for a need, and the end of it to cut.
//
// A free block below a gap is a **frontier**. It can grow in place, so it is cut last.
class BestFit {
 public:
  explicit BestFit(FreeSpace& space) : space_(space) {}

  // By size alone. Null if there is none.
  [[nodiscard]] Block* find(const Need& need) const {
    const std::size_t padded = need.padded_size();
    Block* block = space_.index(need.timeline, need.zone).find(padded);
    const FreeIndex& idle = space_.index(idle_timeline, need.zone);
    if (!idle.empty() && (block == nullptr || block->size != padded) &&
        !space_.keeps_to_own(need)) {
      Block* other = idle.find(padded);
      if (other != nullptr && (block == nullptr || other->size < block->size)) block = other;
    }
    return block;
  }

  // The fast path: cuts the need out of one free block, or returns null.
  Block* take(const Need& need) {
    Block* block = find(need);
    if (block == nullptr) return nullptr;
    if (need.alignment != min_alignment || is_gap(block->after) || is_gap(block->before) ||
        descends(block->before) || (cuts_both_ends && need.zone == Zone::large)) [[unlikely]] {
      return take_with_care(need, block);
    }
    return space_.cut_front(block, need);
  }

  // The same by looking at up to `tries` blocks, which finds the tight fits that `take` overlooks.
  Block* search(const Need& need, std::size_t tries);
  // Whether one of the last few frees left a hole that is only just too small for the need.
  [[nodiscard]] bool is_regrowth(const Need& need, Tick now) const;

  // `take` misses where it would put a block at the frontier on a far larger one.
  bool guards_frontier = false;
  // `take` keeps a medium block off a far larger one by cutting the other end of the free block.
  // That may split the frontier, so it is for a heap that cannot grow much more.
  bool cuts_both_ends = false;

 private:
  static bool is_gap(const Block* block) {
    return block != nullptr && block->state == BlockState::gap;
  }
  static bool descends(const Block* block) { return block != nullptr && block->descends; }
  [[nodiscard]] Block* next_fit(const Need& need, const Block& best, bool may_be_frontier) const;
  [[gnu::noinline]] Block* take_with_care(const Need& need, Block* best);

  FreeSpace& space_;
};

}  // namespace snug
