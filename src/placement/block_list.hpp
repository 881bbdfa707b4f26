#pragma once

#include <algorithm>

#include "base/check.hpp"
#include "core/block.hpp"

namespace snug {

// Owns the nodes and keeps them linked by address. Only `reserve` allocates, so a caller that has
// reserved enough cannot fail halfway through a change.
class BlockList {
 public:
  void reserve(std::size_t count) {
    while (spare_count_ < count) [[unlikely]] {
      add_chunk();
    }
  }

  Block* create(const Block& value) {
    SNUG_DCHECK(spare_count_ > 0);
    Block* block = spare_;
    spare_ = block->next;
    --spare_count_;
    *block = value;
    return block;
  }

  void destroy(Block* block) {
    block->next = spare_;
    spare_ = block;
    ++spare_count_;
  }

  // Cuts `block` at an address inside it. Returns the upper part, with the same state and mark.
  Block* split(Block* block, Address at) {
    SNUG_DCHECK(block->address < at && at < block->end());
    const std::size_t size = block->end() - at;
    // Field by field: a copy of the whole would stall on the bytes that were only just written.
    Block* upper = create({.address = at,
                           .size = size,
                           .before = block,
                           .after = block->after,
                           .clean = std::min(block->clean, size),
                           .stream = block->stream,
                           .tick = block->tick,
                           .timeline = block->timeline,
                           .state = block->state,
                           .zone = block->zone});
    if (upper->after != nullptr) upper->after->before = upper;
    block->clean -= upper->clean;
    block->size -= upper->size;
    block->after = upper;
    return upper;
  }

  // Extends `block` over the block after it.
  void merge_next(Block* block) {
    Block* upper = block->after;
    const bool all_clean =
        upper->clean == upper->size || planted("merge_takes_a_busy_middle_for_idle");
    block->clean = upper->clean + (all_clean ? block->clean : 0);
    block->size += upper->size;
    if (!planted("merge_keeps_the_older_mark") || block->tick == 0)
      block->set_mark(later(block->mark(), upper->mark()));
    block->after = upper->after;
    if (block->after != nullptr) block->after->before = block;
    destroy(upper);
  }

 private:
  static constexpr std::size_t chunk_size = 512;

  [[gnu::noinline]] void add_chunk() {
    for (Block& block : chunks_.emplace_back(chunk_size)) destroy(&block);
  }

  std::vector<std::vector<Block>> chunks_;
  Block* spare_ = nullptr;
  std::size_t spare_count_ = 0;
};

}  // namespace snug
