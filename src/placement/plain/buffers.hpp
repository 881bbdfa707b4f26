#pragma once

#include "placement/plain/plain.hpp"

namespace snug {

// The `buffers` strategy: one driver allocation for each buffer, and a cache of freed ones. No two
// buffers share a page that migrates, and a memory checker sees each one's bounds.
class Buffers final : public Plain {
 public:
  using Plain::Plain;

  // A cached buffer is filed under its timeline, in place of a stream.
  Block* take(const Need& need) override {
    Block* best = smallest(need, need.timeline);
    Block* idle = smallest(need, idle_timeline);
    if (best == nullptr || (idle != nullptr && idle->size < best->size)) best = idle;
    if (best == nullptr) return nullptr;
    unlist(best);
    return cut(best, need);
  }

  void give(Block* block, Mark mark) override {
    block->stream = mark.timeline;
    block->set_mark(mark);
    list(block);
  }

  void add_timelines(std::size_t count) override {
    collected_.resize(std::max(count, collected_.size()));
  }

  void make_idle(TimelineId timeline, Tick passed) override {
    if (std::exchange(collected_[timeline], passed) == passed) return;
    for (const Zone zone : zones) {
      BlockTree& cache = tree(zone);
      for (Block* next = cache.first_from({timeline, 0, 0});
           next != nullptr && next->stream == timeline;) {
        Block* block = std::exchange(next, cache.after(*next));
        if (block->tick > passed) continue;
        cache.erase(block);
        block->stream = idle_timeline;
        block->set_mark({});
        cache.insert(block);
      }
    }
  }

 private:
  Block* smallest(const Need& need, TimelineId timeline) {
    const std::size_t too_large = std::min(2 * need.size, need.size + tuning::buffer_excess);
    const BlockTree& cache = tree(need.zone);
    Block* block = cache.first_from({timeline, need.size, 0});
    for (; block != nullptr && block->stream == timeline && block->size < too_large;
         block = cache.after(*block)) {
      if (block->address % need.alignment == 0) return block;
    }
    return nullptr;
  }

  [[nodiscard]] Plan plan(const Need& need, std::size_t /*peak*/,
                          Effort /*effort*/) const override {
    return {.size = need.size, .alignment = need.alignment};
  }

  Block* cut(Block* block, const Need& /*need*/) override {
    block->state = BlockState::live;
    return block;
  }

  Block* cut_at(Block* block, Address address, const Need& need) override {
    if (block->address != address || !block->free_for(need.timeline)) return nullptr;
    unlist(block);
    return cut(block, need);
  }

  std::vector<Tick> collected_;  // By timeline: no buffer up to this tick is left under it.
};

}  // namespace snug
