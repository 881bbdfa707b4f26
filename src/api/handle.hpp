#pragma once

#include "runtime/runtime.hpp"
#include "snugalloc/snugalloc.h"

// NOLINTNEXTLINE(readability-identifier-naming): the C API's name.
struct snug_allocator : snug::Runtime {
  using Runtime::Runtime;
};

namespace snug {

// Made on first use, again after a failure, and never destroyed: buffers are freed from static
// destructors, when the driver may be gone.
snug_allocator& default_allocator();
bool is_default_allocator(const snug_allocator* allocator);

}  // namespace snug
