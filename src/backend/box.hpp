#pragma once

#include "base/units.hpp"

namespace snug {

// A copy of `depth` slices, each of `height` rows of `width` bytes.
struct Box {
  struct Side {
    Address address = 0;    // Of the first byte copied.
    std::size_t pitch = 0;  // From one row to the next, in bytes.
    std::size_t rows = 0;   // From one slice to the next, in rows.

    [[nodiscard]] Address at(std::size_t y, std::size_t z) const {
      return address + (((z * rows) + y) * pitch);
    }
  };

  Side to;
  Side from;
  std::size_t width = 0;
  std::size_t height = 1;
  std::size_t depth = 1;

  // Calls `visit(to, from)` with the start of each row.
  template <typename Visit>
  void for_each_row(const Visit& visit) const {
    for (std::size_t z = 0; z < depth; ++z) {
      for (std::size_t y = 0; y < height; ++y) visit(to.at(y, z), from.at(y, z));
    }
  }
};

}  // namespace snug
