#pragma once

#include <vector>

#include "base/units.hpp"

namespace snug {

struct Span {
  Address address = 0;
  std::size_t size = 0;

  [[nodiscard]] Address end() const { return address + size; }
  [[nodiscard]] bool contains(const Span& other) const {
    return address <= other.address && other.end() <= end();
  }
  [[nodiscard]] bool overlaps(const Span& other) const {
    return address < other.end() && other.address < end();
  }
};

inline std::size_t total_size(const std::vector<Span>& spans) {
  std::size_t total = 0;
  for (const Span& span : spans) total += span.size;
  return total;
}

// The least span that covers both. The first may be empty.
inline Span hull_of(Span first, Span second) {
  if (first.size == 0) return second;
  const Address low = std::min(first.address, second.address);
  return {low, std::max(first.end(), second.end()) - low};
}

}  // namespace snug
