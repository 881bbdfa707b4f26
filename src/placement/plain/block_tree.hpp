#pragma once

#include <tuple>
#include <utility>

#include "base/check.hpp"
#include "core/block.hpp"
#include "placement/plain/allocations.hpp"

namespace snug {

// Free blocks in order of stream, size and address, for exact best fit. It is a treap linked
// through the blocks' own `previous` and `next`, so that a free cannot fail for lack of a node.
class BlockTree {
 public:
  using Key = std::tuple<StreamId, std::size_t, Address>;

  // Among blocks of one size, those of older allocations then come first, wherever they lie.
  void break_ties_by(const Allocations& allocations) {
    if (!planted("ties_go_by_address")) ages_ = &allocations;
  }

  void insert(Block* block) {
    Block** link = &root_;
    while (*link != nullptr && priority(**link) > priority(*block)) link = toward(*block, *link);
    // The subtree found there is split in two, which become the block's children.
    Block* rest = std::exchange(*link, block);
    Block** lower = &block->previous;
    Block** higher = &block->next;
    while (rest != nullptr) {
      const bool below = less(key_of(*rest), key_of(*block));
      Block**& end = below ? lower : higher;
      *end = rest;
      end = below ? &rest->next : &rest->previous;
      rest = *end;
    }
    *lower = *higher = nullptr;
  }

  void erase(const Block* block) {
    Block** link = &root_;
    while (*link != block) link = toward(*block, *link);
    Block* lower = block->previous;
    Block* higher = block->next;
    while (lower != nullptr && higher != nullptr) {
      const bool below = priority(*lower) > priority(*higher);
      Block*& top = below ? lower : higher;
      *link = top;
      link = below ? &top->next : &top->previous;
      top = *link;
    }
    *link = lower != nullptr ? lower : higher;
  }

  // Null if all blocks are below the key.
  [[nodiscard]] Block* first_from(const Key& key) const {
    Block* found = nullptr;
    for (Block* block = root_; block != nullptr;) {
      const bool below = less(key_of(*block), key);
      if (!below) found = block;
      block = below ? block->next : block->previous;
    }
    return found;
  }

  [[nodiscard]] Block* after(const Block& block) const {
    return first_from({block.stream, block.size, block.address + 1});
  }

 private:
  static Key key_of(const Block& block) { return {block.stream, block.size, block.address}; }

  static std::uint64_t priority(const Block& block) {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    const std::uint64_t once = block.address / min_alignment * golden_ratio;
    return (once ^ (once >> 32)) * golden_ratio;
  }

  [[nodiscard]] bool less(const Key& a, const Key& b) const {
    const auto [stream, size, address] = a;
    if (ages_ == nullptr || stream != std::get<0>(b) || size != std::get<1>(b)) return a < b;
    const Address other = std::get<2>(b);
    return std::pair(ages_->serial_at(address), address) <
           std::pair(ages_->serial_at(other), other);
  }
  Block** toward(const Block& block, Block* from) const {
    return less(key_of(block), key_of(*from)) ? &from->previous : &from->next;
  }

  Block* root_ = nullptr;
  const Allocations* ages_ = nullptr;
};

}  // namespace snug
