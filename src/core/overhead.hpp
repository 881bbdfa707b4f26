#pragma once

#include <cstddef>

namespace snug {

// These add up to held minus live.
struct Overhead {
  std::size_t rounding = 0;
  std::size_t pending = 0;
  // The rest is cached.
  std::size_t holes = 0;   // In pages or segments that are partly in use.
  std::size_t pooled = 0;  // Only a pool's own buffers can use it, and no trim gives it back.
  std::size_t idle = 0;    // A trim gives it back.
};

}  // namespace snug
