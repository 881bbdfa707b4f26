#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "snugalloc/snugalloc.h"

namespace snug::model {

// The model throws, since a fuzzer runs it too, and since nothing after its first finding counts.
inline void require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

inline bool last_error_has(std::string_view words) {
  return std::string_view(snug_last_error()).find(words) != std::string_view::npos;
}

inline void require_ok(snug_status status) {
  if (status != SNUG_OK) throw std::logic_error(std::string("a call failed: ") + snug_last_error());
}

// Whether the call worked. It may fail only if `excused`.
inline bool worked(snug_status status, bool excused) {
  if (!excused) require_ok(status);
  return status == SNUG_OK;
}

}  // namespace snug::model
