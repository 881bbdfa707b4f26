#pragma once

#include "base/frame.hpp"

namespace snug {

// The innermost call of a stack of this process, and by its callers the whole stack. Nodes and
// their frames are each stored once, never change and are never freed, so they are read with no
// lock.
struct StackNode {
  const StackNode* caller = nullptr;
  const Frame* frame = nullptr;
  const Frame* line = nullptr;           // Of all the stack's frames, the one that tells most.
  FrameRole role = FrameRole::plumbing;  // Of that one.
};

}  // namespace snug
