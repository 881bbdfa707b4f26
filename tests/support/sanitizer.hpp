#pragma once

namespace snug {

// GCC tells with a macro, and Clang with a feature.
#ifdef __has_feature
#define SNUG_HAS_FEATURE(name) __has_feature(name)
#else
#define SNUG_HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || SNUG_HAS_FEATURE(address_sanitizer)
inline constexpr bool with_asan = true;
#else
inline constexpr bool with_asan = false;
#endif

#if defined(__SANITIZE_THREAD__) || SNUG_HAS_FEATURE(thread_sanitizer)
inline constexpr bool under_sanitizer = true;
#else
inline constexpr bool under_sanitizer = with_asan;
#endif

}  // namespace snug
