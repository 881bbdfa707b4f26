#pragma once

#include <cstdio>
#include <stdexcept>

#include "snugalloc/snugalloc.h"

namespace snug {

/// What a failed call throws. `what()` has the message of `snug_last_error`.
class Error : public std::runtime_error {
 public:
  Error(snug_status status, const char* message) : std::runtime_error(message), status_(status) {}
  /// Returns the status of the C call that failed.
  [[nodiscard]] snug_status status() const noexcept { return status_; }

 private:
  snug_status status_;
};

/// What a request throws if it does not fit. The message gives the heap's figures, and advice.
class OutOfMemory : public Error {
 public:
  explicit OutOfMemory(const char* message) : Error(SNUG_ERROR_OUT_OF_MEMORY, message) {}
};

namespace detail {

inline void check(snug_status status) {
  if (status == SNUG_ERROR_OUT_OF_MEMORY) throw OutOfMemory(snug_last_error());
  if (status != SNUG_OK) throw Error(status, snug_last_error());
}

// For destructors, which cannot throw.
inline void report(snug_status status) noexcept {
  if (status != SNUG_OK) std::fprintf(stderr, "snugalloc: %s\n", snug_last_error());
}

}  // namespace detail

}  // namespace snug
