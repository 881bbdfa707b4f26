#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>

#include "base/span.hpp"

namespace snug::expandable {

// A segment serves either small requests or large ones.
constexpr std::size_t page_size_for(bool is_small) {
  return (is_small ? 2 : 20) * mib;
}

// One of PyTorch's expandable segments: a range of addresses, from zero here, that gets pages of
// one size where they are needed. Only the arithmetic.
class Segment {
 public:
  explicit Segment(std::size_t page_size);

  // The free block that fits best.
  [[nodiscard]] std::optional<Address> find_cached(std::size_t size) const;

  struct Growth {
    Address start = 0;
    std::size_t bytes = 0;  // Of new pages.
  };
  // The lowest place that new pages would make large enough.
  [[nodiscard]] std::optional<Growth> find_growth(std::size_t size) const;
  void grow(Address start, std::size_t size);

  // At the start of a free block.
  void take(Address start, std::size_t size);
  void give(Address start);
  // Gives up the pages that are wholly free, and returns their bytes.
  std::size_t release();

  [[nodiscard]] std::size_t page_size() const { return page_size_; }
  [[nodiscard]] std::size_t cached() const { return cached_; }

 private:
  enum class State : std::uint8_t { used, free, unmapped };
  struct Piece {
    std::size_t size = 0;
    State state = State::unmapped;
  };
  using Pieces = std::map<Address, Piece>;

  // The span lies within one piece.
  void change(Span span, State state);
  void add(Span span, State state);
  Span remove(Pieces::const_iterator piece);
  [[nodiscard]] std::size_t reach_of(Address start) const;
  [[nodiscard]] std::size_t pages_for(std::size_t bytes) const {
    return (bytes + page_size_ - 1) / page_size_ * page_size_;
  }

  const std::size_t page_size_;
  Pieces pieces_;  // They cover the range. Only used ones touch their like.
  std::set<std::pair<std::size_t, Address>> free_;
  std::set<Address> unmapped_;
  std::size_t cached_ = 0;
};

}  // namespace snug::expandable
