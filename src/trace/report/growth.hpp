// Finds what keeps growing. docs/report.md gives the rules.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "trace/report/census.hpp"

namespace snug::reporting {

enum class GrowthBasis : std::uint8_t {
  steps,
  windows,  // Of events, since the trace has no steps.
  // In these cases there is no telling.
  too_few_steps,
  too_few_events,
  no_repetition,  // No steps, and no sign that the job does the same again and again.
};

const char* name_of(GrowthBasis basis);

struct Leak {
  // What it has live at the end. Nothing for live memory as a whole, which is listed only if no
  // origin is.
  std::optional<OriginShare> share;
  double rate = 0;  // Bytes a step, or an event if there are no steps.
  std::size_t grown = 0;
  std::vector<std::size_t> floors;
};

struct Growth {
  GrowthBasis basis = GrowthBasis::steps;
  std::size_t steps = 0;
  std::vector<Leak> leaks;  // The fastest few, fastest first.
  std::size_t found = 0;
  double rate = 0;  // Of all that were found.
};

inline constexpr std::size_t least_steps_for_growth = 4;
inline constexpr std::size_t most_leaks = 20;

Growth find_growth(const Trace& trace, Origins& origins);

}  // namespace snug::reporting
