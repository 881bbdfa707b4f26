#pragma once

#include <span>

#include "base/units.hpp"

namespace snug {

// A piece of work that the program is about to queue.
struct Launch {
  // Recordings hold these numbers.
  enum class Kind : std::uint8_t {
    kernel = 0,
    transfer = 1,  // Between the host and the device. It crosses the link wherever its buffer lies.
    graph = 2,     // It also uses memory that is free in its pool.
  };

  Kind kind = Kind::kernel;
  std::uint32_t kernel = 0;  // The same for launches of one kernel on a grid of about one size.
  // Any of them may point into a buffer. This is only a hint: pointers also hide in device memory.
  std::span<const Address> words;
};

}  // namespace snug
