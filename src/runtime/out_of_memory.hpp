#pragma once

#include "runtime/heap_lock.hpp"

namespace snug {

// Throws the figures, and what would help. `refusal` has the driver's words, if it said no.
[[noreturn]] void out_of_memory(const HeapLock& heap, const Request& request,
                                const std::string& refusal);

}  // namespace snug
