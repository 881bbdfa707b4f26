#pragma once

#include <cstdio>
#include <cstdlib>

namespace snug {

[[noreturn, gnu::cold]] inline void check_failed(const char* what, const char* file, int line) {
  std::fprintf(stderr, "snugalloc: internal error at %s:%d: %s\n", file, line, what);
  std::abort();
}

}  // namespace snug

// For the allocator's own invariants, never for a caller's input. Going on with broken books could
// hand out live memory, so a failed check aborts.
#define SNUG_CHECK(condition) \
  ((condition) ? void() : ::snug::check_failed(#condition, __FILE__, __LINE__))

// The same on the hit path, where only debug builds pay for it.
#ifdef NDEBUG
#define SNUG_DCHECK(condition) void()
#else
#define SNUG_DCHECK(condition) SNUG_CHECK(condition)
#endif
