// The lines of `snugalloc run --summary` on an allocator's heaps.
#pragma once

#include "runtime/runtime.hpp"

namespace snug::summary {

bool is_asked_for();

// Such as "snugalloc: process 12, rank 3", with which each line begins.
fmt::memory_buffer name_of_process(const char* rank);

void print(Runtime& runtime);

// Unless the program handles or ignores SIGTERM itself. The allocator must never be destroyed.
void print_at_sigterm(Runtime& runtime);

}  // namespace snug::summary
