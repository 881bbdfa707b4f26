#pragma once

#include <vector>

#include "base/frame.hpp"

namespace snug {

// The call that returns there, and then those that were inlined into it. Never empty: it has at
// least its library, and its offset there for a name. Not thread-safe.
std::vector<Frame> look_up_call(Address return_address, bool with_symbols);

}  // namespace snug
