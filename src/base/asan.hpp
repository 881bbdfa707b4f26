// AddressSanitizer, if the program runs under it. The library need not be built with it.
#pragma once

#include "base/span.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
[[gnu::weak, gnu::visibility("default")]] void __asan_poison_memory_region(const volatile void*,
                                                                           std::size_t);
[[gnu::weak, gnu::visibility("default")]] void __asan_unpoison_memory_region(const volatile void*,
                                                                             std::size_t);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace snug::asan {

inline bool present() {
  return __asan_poison_memory_region != nullptr && __asan_unpoison_memory_region != nullptr;
}

// These two need it present, and ordinary host memory.
inline void forbid(Span span) {
  __asan_poison_memory_region(to_pointer(span.address), span.size);
}

inline void allow(Span span) {
  __asan_unpoison_memory_region(to_pointer(span.address), span.size);
}

}  // namespace snug::asan
