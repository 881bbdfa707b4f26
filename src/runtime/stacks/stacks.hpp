// The call stacks of the process, for all its allocators. Thread-safe.
#pragma once

#include <atomic>
#include <mutex>

#include "core/stack_node.hpp"

namespace snug {

// The stack that `caller`, which may be null, has once it makes this call.
const StackNode* push_frame(const StackNode* caller, std::string_view function,
                            std::string_view file, std::uint32_t line);

// Gives the calling thread's stack in an interpreter's own terms, or null if it has none.
using StackSource = const void* (*)();
inline std::atomic<StackSource> stack_source = nullptr;

// The source's, or else the native one. Null if it cannot be had: no allocation fails for its sake.
// It may read files, so the caller holds no heap's lock.
const StackNode* current_stack() noexcept;

// Guards the tables of this folder. It is held across a fork, which thus never copies the loader's
// lock on its list while this folder holds that. No other lock is taken under it.
std::mutex& stacks_mutex();

}  // namespace snug
