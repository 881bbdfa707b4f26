#include "base/error.hpp"

#include <cstdio>

namespace snug {

void fail_formatted(Cause cause, fmt::string_view format, fmt::format_args args) {
  throw Failure(cause, fmt::vformat(format, args));
}

void report(const std::exception& error) noexcept {
  std::fprintf(stderr, "snugalloc: %s\n", error.what());
}

}  // namespace snug
