#pragma once

#include <cstddef>
#include <string>

#include "backend/backend.hpp"
#include "heap/stats.hpp"

namespace snug {

// The facts of a request that could not be met.
struct Shortage {
  std::string device;
  std::size_t request = 0;
  Stats stats;
  std::size_t limit = unlimited;
  MemoryInfo memory;
  std::string refusal;  // The driver's own words, if it was the driver that said no.
  const char* limit_key = "";
  std::size_t kept_by_pools = 0;  // Not live, but not to be given back.
  bool capturing = false;
};

// The figures, and what would help.
std::string explain(const Shortage& shortage);

}  // namespace snug
