// All that `snugalloc report` finds out about a trace.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "trace/fit_all.hpp"
#include "trace/report/census.hpp"
#include "trace/report/growth.hpp"
#include "trace/report/holding.hpp"
#include "trace/report/spill_history.hpp"

namespace snug::reporting {

struct StrategyReport {
  Fit fit;
  std::optional<Holding> holding;
};

struct Report {
  Curve live;
  Curve live_before;  // The part that has been live since before the trace.
  std::vector<StrategyReport> strategies;
  bool fitted = false;  // Whether the least memory was searched for.
  std::optional<Holding> recorded;
  std::optional<SpillHistory> spilling;

  Census at_peak;
  Growth growth;

  std::optional<Verdict> verdict;
  Origin failed_origin;
  std::optional<Census> at_failure;  // Unless as much is live as at the peak.
};

inline constexpr std::size_t live_points = 100'000;
// The search for the least memory takes tens of replays.
inline constexpr std::size_t most_events_to_fit = 1'000'000;

// A sentence, for a file of this format.
const char* how_to_get_stacks(const Trace& trace);

Report analyse(const Trace& trace, const Progress& progress = {},
               std::size_t fit_up_to = most_events_to_fit);

}  // namespace snug::reporting
