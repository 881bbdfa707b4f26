// The program's `operator new`, which counts, and fails when told to.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace snug::model::host_memory {

std::size_t bytes_in_use();

// One allocation fails, on whichever thread, after this many more. Those of `sim` do not count.
void fail_after(std::uint64_t count);
// How many were still to go. Empty if one has failed.
std::optional<std::uint64_t> stop_failing();

// For a test's own allocations in a callback.
class Exempt {
 public:
  Exempt();
  ~Exempt();
  Exempt(const Exempt&) = delete;
  Exempt& operator=(const Exempt&) = delete;
};

}  // namespace snug::model::host_memory
