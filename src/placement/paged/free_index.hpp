#pragma once

#include <bit>
#include <utility>

#include "base/hot_lines.hpp"
#include "core/block.hpp"

namespace snug {

// Free blocks by size, as a two-level segregated fit: a row per power of two, cut into equal bins,
// with a bitmap at each level. Insert, erase and find take constant time.
class FreeIndex {
 public:
  [[nodiscard]] bool empty() const { return rows_ == 0; }
  void list_hot(HotLines& lines) const { lines.add(rows_); }

  // These two do without branches, since no processor can guess which bins are empty. Where a
  // neighbour is missing, the block itself takes the store.
  void insert(Block* block) {
    const std::size_t bin = bin_of(block->size);
    Block* next = std::exchange(heads_[bin], block);
    (next != nullptr ? next : block)->previous = block;
    block->previous = nullptr;
    block->next = next;
    columns_[bin / width] |= 1U << (bin % width);
    rows_ |= std::uint64_t{1} << (bin / width);
  }

  void erase(Block* block) {
    const std::size_t bin = bin_of(block->size);
    Block* next = block->next;
    Block* previous = block->previous;
    block->examined = false;
    (next != nullptr ? next : block)->previous = previous;
    (previous != nullptr ? previous->next : heads_[bin]) = next;
    const bool was_alone = next == previous;
    const std::uint32_t columns = columns_[bin / width] ^= std::uint32_t{was_alone}
                                                           << (bin % width);
    rows_ ^= std::uint64_t{columns == 0} << (bin / width);
  }

  // Close to the best fit. May overlook a block that is within one bin of `size`.
  [[nodiscard]] Block* find(std::size_t size) const {
    const std::size_t bin = bin_of(size);
    if (Block* block = best_in(bin, size)) return block;
    const std::size_t larger = first_from(bin + 1);
    return larger == bins ? nullptr : best_in(larger, size);
  }

  // Visits the blocks from the bin of `size` up, roughly in order, until `visit` returns false.
  template <typename Visit>
  void for_each(std::size_t size, const Visit& visit) const {
    for (std::size_t bin = first_from(bin_of(size)); bin < bins; bin = first_from(bin + 1)) {
      for (Block* block = heads_[bin]; block != nullptr; block = block->next) {
        if (!visit(block)) return;
      }
    }
  }

  // The same from the largest down.
  template <typename Visit>
  void for_each_downwards(std::size_t size, const Visit& visit) const {
    for (std::size_t bin = last_below(bins); bin < bins && bin >= bin_of(size);
         bin = last_below(bin)) {
      for (Block* block = heads_[bin]; block != nullptr; block = block->next) {
        if (!visit(block)) return;
      }
    }
  }

  // Those that were inserted since all blocks from `size` up were last marked as examined.
  template <typename Visit>
  void for_each_unexamined(std::size_t size, const Visit& visit) const {
    for (std::size_t bin = first_from(bin_of(size)); bin < bins; bin = first_from(bin + 1)) {
      for (Block* block = heads_[bin]; block != nullptr && !block->examined; block = block->next) {
        visit(block);
      }
    }
  }

 private:
  static constexpr unsigned width_bits = 5;
  static constexpr std::size_t width = std::size_t{1} << width_bits;
  static constexpr std::size_t height = std::bit_width(2 * max_bytes / min_alignment / width) + 1;
  static constexpr std::size_t bins = height * width;
  static constexpr int probes = 8;

  static std::size_t bin_of(std::size_t size) {
    const std::size_t units = size / min_alignment;
    // The place of the highest bit, in the form that compiles to one instruction.
    const unsigned top = 63U ^ static_cast<unsigned>(std::countl_zero(units | width));
    const unsigned shift = top - width_bits;
    return (shift << width_bits) + (units >> shift);
  }

  [[nodiscard]] std::size_t first_from(std::size_t bin) const {
    std::size_t row = bin / width;
    std::uint32_t columns = columns_[row] & (~0U << (bin % width));
    if (columns == 0) {
      const std::uint64_t rows = rows_ & (~std::uint64_t{1} << row);
      if (rows == 0) return bins;
      row = static_cast<std::size_t>(std::countr_zero(rows));
      columns = columns_[row];
    }
    return (row * width) + static_cast<std::size_t>(std::countr_zero(columns));
  }

  [[nodiscard]] std::size_t last_below(std::size_t bin) const {
    std::size_t row = bin / width;
    std::uint32_t columns = columns_[row] & ~(~0U << (bin % width));
    if (columns == 0) {
      const std::uint64_t rows = rows_ & ~(~std::uint64_t{0} << row);
      if (rows == 0) return bins;
      row = static_cast<std::size_t>(std::bit_width(rows)) - 1;
      columns = columns_[row];
    }
    return (row * width) + static_cast<std::size_t>(std::bit_width(columns)) - 1;
  }

  // Ties go to the lowest address, which makes a repeating job repeat its layout.
  [[nodiscard]] Block* best_in(std::size_t bin, std::size_t size) const {
    Block* best = nullptr;
    Block* block = heads_[bin];
    for (int i = 0; block != nullptr && i < probes; ++i, block = block->next) {
      if (block->size < size) continue;
      if (best == nullptr || block->size < best->size ||
          (block->size == best->size && block->address < best->address)) {
        best = block;
      }
    }
    return best;
  }

  std::uint64_t rows_ = 0;
  std::array<std::uint32_t, height + 1> columns_{};
  std::array<Block*, bins> heads_{};
};

}  // namespace snug
