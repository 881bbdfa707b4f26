#pragma once

#include "placement/plain/plain.hpp"

namespace snug {

// The `segments` strategy: driver allocations that are cut into blocks, each for one stream. Its
// sizes and its choice of block are those of PyTorch's default allocator, so it holds what that
// does.
class Segments final : public Plain {
 public:
  // Unless it `splits`, each block has a whole segment.
  explicit Segments(const Shared& shared, bool splits = true) : Plain(shared), splits_(splits) {}

  Block* take(const Need& need) override {
    Block* block = tree(need.zone).first_from({need.owner, need.padded_size(), 0});
    if (block == nullptr || block->stream != need.owner) return nullptr;
    blocks().reserve(2);
    unlist(block);
    return cut(block, need);
  }

  // The mark is the owning stream's, or idle.
  void give(Block* block, Mark mark) override {
    if (block->needs_idle) block->stream = any_stream_id;
    block->set_mark(mark);
    if (is_free(block->after)) {
      unlist(block->after);
      blocks().merge_next(block);
    }
    if (is_free(block->before)) {
      block = block->before;
      unlist(block);
      blocks().merge_next(block);
    }
    list(block);
  }

  [[nodiscard]] bool binds_to_streams() const override { return true; }

 private:
  static bool is_free(const Block* block) {
    return block != nullptr && block->state == BlockState::free;
  }

  [[nodiscard]] Plan plan(const Need& need, std::size_t peak, Effort effort) const override {
    Plan chosen{.size = align_up(need.padded_size(), tuning::segment_rounding)};
    if (traits().host_accessible && traits().granularity == 0) {
      // Pinned and managed memory come out of everything else's, so outgrown segments do not stay.
      chosen.budget = (2 * peak) + (2 * tuning::medium_segment);
    } else if (need.zone == Zone::large && need.padded_size() < tuning::medium_size &&
               (effort < Effort::frugal || is_registered())) {
      chosen.size = tuning::medium_segment;
    }
    return chosen;
  }

  Block* cut(Block* block, const Need& need) override {
    return carve(block, align_up(block->address, need.alignment), need);
  }

  Block* cut_at(Block* block, Address address, const Need& need) override {
    if (block->stream != need.owner) return nullptr;
    unlist(block);
    return carve(block, address, need);
  }

  Block* carve(Block* block, Address start, const Need& need) {
    if (start != block->address) {
      block->requested = need.size;  // For Allocations::note_uses.
      list(std::exchange(block, blocks().split(block, start)));
    }
    const std::size_t rest = block->size - need.size;
    if (splits_ && (need.zone == Zone::small ? rest >= min_alignment : rest > mib)) {
      list(blocks().split(block, block->address + need.size));
    }
    block->state = BlockState::live;
    return block;
  }

  const bool splits_;
};

}  // namespace snug
