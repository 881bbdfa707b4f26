#pragma once

#include <chrono>

#include "base/span_set.hpp"
#include "core/block.hpp"

namespace snug {

using Moment = std::chrono::steady_clock::time_point;

// One of the looks that `idle_reclaim` takes at an arena, many times in each period.
struct Look {
  Moment now;
  Moment period_start;
  Tick last_tick = 0;  // At the end of the look before.
  // How much of the cache the period's requests may have used. Zero if there were none.
  PerZone<std::size_t> needed;
  PerZone<std::size_t> swing;  // How much was surely in use at once since the look before.
  SpanSet just_freed;
};

// What such a look finds, from the cheapest to the dearest to release.
enum class Unused : std::uint8_t {
  nothing,
  pages,
  allocations,  // The driver takes them back only when the devices have no work.
};

}  // namespace snug
