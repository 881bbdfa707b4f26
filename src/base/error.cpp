#include "base/error.hpp"

#include <cstdio>

namespace snug {

void report(const std::exception& error) noexcept {
  std::fprintf(stderr, "snugalloc: %s\n", error.what());
}

}  // namespace snug
