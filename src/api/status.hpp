#pragma once

#include "snugalloc/snugalloc.h"

namespace snug {

// Keeps the message of the exception in flight for snug_last_error, and returns its status.
snug_status current_failure() noexcept;

template <typename Body>
snug_status status_of(const Body& body) noexcept {
  try {
    body();
    return SNUG_OK;
  } catch (...) {
    return current_failure();
  }
}

}  // namespace snug
