#pragma once

#include <algorithm>
#include <cstddef>

#include "base/units.hpp"
#include "trace/trace.hpp"

namespace snug {

// What is live, in bytes and buffers.
struct Tally {
  std::size_t bytes = 0;
  std::size_t buffers = 0;

  void add(const Tally& other) {
    bytes = saturated_sum(bytes, other.bytes);
    buffers += other.buffers;
  }
  void apply(const TraceEvent& event) {
    if (event.adds_buffer()) add({event.size, 1});
    if (event.action != Action::free) return;
    bytes = minus_or_zero(bytes, event.size);
    --buffers;
  }
};

}  // namespace snug
