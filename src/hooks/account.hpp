#pragma once

#include <algorithm>

#include "base/units.hpp"

namespace snug::hooks {

// What the driver would have taken for one device's served buffers, and so what it would report.
// Its default pool keeps freed memory up to a threshold, and gives back the rest.
struct Account {
  void add(std::size_t size, bool is_plain) {
    ++allocations;
    (is_plain ? plain : used) += size;
    reserved = std::max(reserved, used);
    used_peak = std::max(used_peak, used);
    reserved_peak = std::max(reserved_peak, reserved);
    most_taken = std::max(most_taken, plain + reserved);
  }
  void remove(std::size_t size, bool is_plain) { (is_plain ? plain : used) -= size; }
  void trim(std::size_t keep) { reserved = std::max(used, std::min(reserved, keep)); }

  // How much of what the heap has `kept` the driver would call free. A framework that shares the
  // heap reports its own cache as in use, and programs add the two figures.
  [[nodiscard]] std::size_t given_back(std::size_t kept, std::uint64_t heap_allocations) const {
    const bool shared = heap_allocations != allocations;
    const std::size_t beyond_pool = minus_or_zero(kept, reserved - used);
    return shared ? std::min(beyond_pool, most_taken - plain - reserved) : beyond_pool;
  }

  std::uint64_t allocations = 0;
  std::size_t plain = 0;
  std::size_t used = 0;  // Of the default pool, as are the next three.
  std::size_t used_peak = 0;
  std::size_t reserved = 0;
  std::size_t reserved_peak = 0;
  std::size_t most_taken = 0;
};

}  // namespace snug::hooks
