#pragma once

#include <algorithm>
#include <cstring>
#include <span>

#include "base/span.hpp"

namespace snug {

// Repeats a pattern over host memory that is at least as long.
inline void repeat(std::span<const std::byte> pattern, Span span) {
  auto* bytes = static_cast<std::byte*>(to_pointer(span.address));
  if (pattern.size() == 1) {
    std::fill_n(bytes, span.size, pattern[0]);
    return;
  }
  std::memmove(bytes, pattern.data(), pattern.size());
  for (std::size_t done = pattern.size(); done < span.size; done *= 2) {
    std::memcpy(bytes + done, bytes, std::min(done, span.size - done));
  }
}

}  // namespace snug
