// Copies and fills between any kinds of memory. Each checks all it can before a byte moves, and
// does nothing if there are no bytes.
#pragma once

#include "features/copies/transfer.hpp"

namespace snug {

inline constexpr std::size_t max_pattern_size = 128;

// Memory seen as slices of rows, and a position in it.
struct Layout {
  Address address = 0;
  std::size_t size = 0;   // Zero if the caller does not say.
  std::size_t pitch = 0;  // Zero for the width of the copy.
  std::size_t rows = 0;   // Zero for just as many as the copy reaches.
  std::size_t x = 0;
  std::size_t y = 0;
  std::size_t z = 0;
};

struct Shape {
  std::size_t width = 0;
  std::size_t height = 0;
  std::size_t depth = 0;
};

void copy_bytes(Instance& runtime, Address to, Address from, std::size_t size, const Route& route);
void copy_shape(Instance& runtime, const Layout& to, const Layout& from, const Shape& shape,
                const Route& route);
void fill_pattern(Instance& runtime, Span span, std::span<const std::byte> pattern,
                  const Route& route);

// Hints on where managed memory should be. `place` is a device's index, or host_index.
void prefetch(Instance& runtime, Span span, int place, const Route& route);
void advise(Instance& runtime, Span span, Advice advice, int place);

}  // namespace snug
