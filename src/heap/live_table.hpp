#pragma once

#include <algorithm>
#include <utility>

#include "base/hot_lines.hpp"
#include "core/block.hpp"

namespace snug {

// Live blocks by address: a hash table chained through the blocks themselves.
class LiveTable {
 public:
  [[nodiscard]] std::size_t size() const { return size_; }

  [[nodiscard]] bool full() const { return size_ >= full_; }

  void list_hot(HotLines& lines) const { lines.add(size_); }
  // Makes room for one insert.
  void reserve() {
    if (full()) grow();
  }

  void insert(Block* block) {
    link(block);
    ++size_;
  }

  [[nodiscard]] Block* find(Address address) const {
    Block* block = buckets_[bucket_of(address)];
    while (block != nullptr && block->address != address) block = block->next;
    return block;
  }

  // The block that holds an address. An index by address would tax every allocation, so this
  // tries the recent answers and the nearest starts, and then looks at all blocks.
  Block* find_around(Address address) {
    const auto holding = [&](Address start) {
      Block* block = find(start);
      return block != nullptr && start <= address && address < block->end() ? block : nullptr;
    };
    for (const Address start : recent_) {
      if (Block* block = holding(start)) return block;
    }
    Block* found = nullptr;
    const std::size_t reach = std::min(mib, (1 + size_) * min_alignment);
    for (std::size_t back = 0; found == nullptr && back < reach; back += min_alignment) {
      found = holding(align_down(address, min_alignment) - back);
    }
    if (found == nullptr) {
      for_each([&](Block& block) {
        if (block.address <= address && address < block.end()) found = &block;
      });
    }
    if (found != nullptr) recent_.at(searches_++ % recent_.size()) = found->address;
    return found;
  }

  void erase(Block* block) {
    Block** link = &buckets_[bucket_of(block->address)];
    while (*link != block) link = &(*link)->next;
    *link = block->next;
    --size_;
  }

  template <typename Visit>
  void for_each(const Visit& visit) const {
    for (Block* block : buckets_) {
      for (; block != nullptr; block = block->next) visit(*block);
    }
  }

 private:
  static constexpr unsigned first_bits = 12;

  [[nodiscard]] std::size_t bucket_of(Address address) const {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return (address / min_alignment * golden_ratio) >> shift_;
  }

  void link(Block* block) {
    block->next = std::exchange(buckets_[bucket_of(block->address)], block);
  }

  [[gnu::noinline]] void grow() {
    const auto old = std::exchange(buckets_, std::vector<Block*>(2 * buckets_.size()));
    --shift_;
    // A small table is kept sparse for speed, and a large one dense for memory.
    full_ = buckets_.size() / (buckets_.size() < (std::size_t{1} << 17) ? 4 : 1);
    for (Block* block : old) {
      while (block != nullptr) link(std::exchange(block, block->next));
    }
  }

  std::vector<Block*> buckets_ = std::vector<Block*>(std::size_t{1} << first_bits);
  unsigned shift_ = 64 - first_bits;
  std::size_t size_ = 0;
  std::size_t full_ = (std::size_t{1} << first_bits) / 4;
  std::array<Address, 16> recent_{};
  std::size_t searches_ = 0;
};

}  // namespace snug
