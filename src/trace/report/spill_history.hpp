// What a recorded job spilled and moved.
#pragma once

#include <optional>

#include "trace/report/curve.hpp"

namespace snug::reporting {

struct SpillFigures {
  std::size_t peak = 0;
  std::size_t moves = 0;
  Moved moved;
};

struct SpillPeriod {
  // Steps, or events if the file marks no steps. Both ends are included, and the first is 1.
  std::size_t first = 0;
  std::size_t last = 0;
  SpillFigures figures;
};

struct SpillHistory {
  Curve spilled;
  SpillFigures whole;
  bool by_steps = false;
  std::vector<SpillPeriod> periods;
};

inline constexpr std::size_t most_spill_periods = 20;

// Nothing if the job never spilled.
std::optional<SpillHistory> spill_history(const Trace& trace);

}  // namespace snug::reporting
