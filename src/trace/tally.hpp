#pragma once

#include <algorithm>
#include <cstddef>

#include "base/units.hpp"
#include "trace/trace.hpp"

namespace snug {

// A file's sizes may be anything, so sums of them stop at `unlimited`.
constexpr std::size_t saturated_sum(std::size_t a, std::size_t b) {
  return a + std::min(b, unlimited - a);
}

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
