#pragma once

#include <cstdio>
#include <cstdlib>

namespace snug {

[[noreturn, gnu::cold]] inline void check_failed(const char* what, const char* file, int line) {
  std::fprintf(stderr, "snugalloc: internal error at %s:%d: %s\n", file, line, what);
  std::abort();
}

// True where the tests have switched on the bug of this name, to show that they find it. Only one
// test program can do that.
#ifdef SNUG_PLANT_BUGS
bool planted(const char* bug);
#else
constexpr bool planted(const char* /*bug*/) {
  return false;
}
#endif

}  // namespace snug

// For the allocator's own invariants, never for a caller's input. Going on with broken records
// could hand out live memory, so a failed check aborts.
#define SNUG_CHECK(condition) \
  ((condition) ? void() : ::snug::check_failed(#condition, __FILE__, __LINE__))

// The same on the fast path, where only debug builds pay for it.
#ifdef NDEBUG
#define SNUG_DCHECK(condition) void()
#else
#define SNUG_DCHECK(condition) SNUG_CHECK(condition)
#endif
