#pragma once

#include <cstdint>

#include "trace/stacks.hpp"

namespace snug::reporting {

// How much a frame tells its reader about a buffer, from least to most.
enum class FrameRole : std::uint8_t {
  plumbing,   // The unwinder, the interpreter, dispatch, call wrappers.
  native,     // Other C++, or an annotation.
  operation,  // An operator of PyTorch, or a node of its backward pass.
  framework,  // PyTorch's Python, the standard library, generated code.
  package,    // Another installed package.
  own,        // The job's own Python.
};

FrameRole role_of(const Frame& frame);

}  // namespace snug::reporting
