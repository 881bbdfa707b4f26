#pragma once

#include <algorithm>

#include "heap/plain/plain.hpp"

namespace snug {

// The `buffers` strategy: one driver allocation for each buffer, and a cache of freed ones. No two
// buffers share a page that migrates, and a memory checker sees each one's bounds.
class Buffers final : public Plain {
 public:
  using Plain::Plain;

  Block* take(const Need& need) override {
    const std::size_t too_large = std::min(2 * need.size, need.size + (2 * page));
    const BlockTree& cache = tree(need.zone);
    Block* block = cache.first_from({default_stream_id, need.size, 0});
    for (; block != nullptr && block->size < too_large; block = cache.after(*block)) {
      const bool safe = block->mark().usable_on(need.timeline) || order().passed(block->mark());
      if (!safe || block->address % need.alignment != 0) continue;
      unlist(block);
      return cut(block, need);
    }
    return nullptr;
  }

  void give(Block* block, Mark mark) override {
    block->stream = default_stream_id;  // All streams share the cache.
    block->set_mark(mark);
    list(block);
  }

 private:
  static constexpr std::size_t page = 4 * kib;

  [[nodiscard]] Plan plan(const Need& need, std::size_t /*peak*/,
                          Effort /*effort*/) const override {
    return {.size = need.size, .alignment = need.alignment};
  }

  Block* cut(Block* block, const Need& /*need*/) override {
    block->state = BlockState::live;
    return block;
  }
};

}  // namespace snug
