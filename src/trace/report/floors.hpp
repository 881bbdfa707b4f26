// The least that each origin has live in each of a few equal windows of a trace. What comes and
// goes within a window leaves no mark on it, and what is never freed does.
#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <vector>

#include "trace/report/origins.hpp"
#include "trace/tally.hpp"

namespace snug::reporting {

inline constexpr std::size_t most_windows = 16;
// Each must hold a whole step, and it is not known how long those are.
inline constexpr std::size_t windows_without_steps = 8;

struct Floors {
  std::array<std::size_t, most_windows> bytes{};
  std::bitset<most_windows> survivors;  // The windows that made buffers which are live at the end.
};

// Live memory is sampled at the end of each step, or after each event if there are no steps.
struct FloorSurvey {
  std::size_t samples = 0;
  std::size_t windows = 0;
  std::size_t end = 0;  // The last sample is after this many events.
  std::vector<Floors> origins;
  Floors whole;  // With no survivors.
  std::array<double, most_windows> allocated{};

  [[nodiscard]] std::size_t first_sample(std::size_t window) const {
    return window * samples / windows;
  }
};

FloorSurvey survey_floors(const Trace& trace, Origins& origins, std::size_t samples, bool by_steps);

}  // namespace snug::reporting
