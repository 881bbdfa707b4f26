#pragma once

#include "core/stack_node.hpp"

namespace snug {

// The calling thread's, from where it entered this library. Only a stack that is new is given
// names, and `with_lines` those of the debug information.
const StackNode* native_stack(bool with_lines);

}  // namespace snug
