#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "base/error.hpp"

namespace snug {

// Whether `call` fails for this cause, with these words in its message.
template <typename Call>
testing::AssertionResult fails(Cause cause, std::string_view words, const Call& call) {
  try {
    call();
  } catch (const Failure& failure) {
    if (failure.cause() == cause &&
        std::string_view(failure.what()).find(words) != std::string_view::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure()
           << "cause " << static_cast<int>(failure.cause()) << ": " << failure.what();
  }
  return testing::AssertionFailure() << "it did not fail";
}

}  // namespace snug
