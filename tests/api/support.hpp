#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "snugalloc/snugalloc.h"

inline constexpr size_t mib = size_t{1} << 20;

inline testing::AssertionResult is_error(snug_status status, snug_status expected,
                                         std::string_view words) {
  if (status == expected &&
      std::string_view(snug_last_error()).find(words) != std::string_view::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "status " << status << ": " << snug_last_error();
}
