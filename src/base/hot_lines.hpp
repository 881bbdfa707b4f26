#pragma once

#include <algorithm>
#include <vector>

#include "base/units.hpp"

namespace snug {

inline constexpr std::size_t cache_line = 64;
// Processors fetch lines in pairs, so this is what keeps two threads' data apart.
inline constexpr std::size_t line_pair = 2 * cache_line;

// Starts to fetch a line that is about to be written. On x86 the compiler's builtin fetches it only
// for reading, unless the whole build is for newer processors; older ones ignore this instruction.
inline void prefetch_for_write(const void* address) {
#ifdef __x86_64__
  asm volatile("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch(address, 1);
#endif
}

// The cache lines of records that every call writes. When another processor has written them last,
// fetching them all at once takes about as long as fetching two in turn.
class HotLines {
 public:
  // Each record is at most a line long.
  void add(const auto&... records) {
    (add_line(to_address(&records)), ...);
    (add_line(to_address(&records + 1) - 1), ...);
  }
  void prefetch() const {
    for (const Address line : lines_) prefetch_for_write(to_pointer(line));
  }

 private:
  void add_line(Address inside) {
    const Address line = align_down(inside, cache_line);
    if (std::ranges::find(lines_, line) == lines_.end()) lines_.push_back(line);
  }

  std::vector<Address> lines_;
};

}  // namespace snug
