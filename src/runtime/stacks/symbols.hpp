// What lies at an address of the program's code. These wait for the loader's locks.
#pragma once

#include <vector>

#include "base/frame.hpp"

namespace snug {

// Of libraries, since the process began.
struct Loads {
  std::uint64_t added = 0;
  std::uint64_t removed = 0;

  bool operator==(const Loads&) const = default;
};

Loads count_loads();

// The call that returns there, and then those that were inlined into it. Never empty: without
// debug information it has the library for its file, and without a symbol an offset for its name.
std::vector<Frame> look_up_call(void* return_address, bool with_lines);

bool is_in_snugalloc(void* address);

}  // namespace snug
