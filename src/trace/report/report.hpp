// All that `snugalloc report` finds out about a trace.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "trace/fit.hpp"
#include "trace/fit_all.hpp"
#include "trace/report/census.hpp"
#include "trace/report/growth.hpp"
#include "trace/report/holding.hpp"
#include "trace/report/spill_history.hpp"

namespace snug::reporting {

struct StrategyReport {
  Fit fit;
  std::optional<Holding> holding;

  // The two as they are shown, so that nothing is said to hold less than it needs. The search goes
  // in whole steps, and a tight device can give a worse layout than unlimited room does.
  [[nodiscard]] std::optional<std::size_t> least() const {
    const bool is_rounded = holding && fit.bytes == align_up(holding->held.peak, fit_step);
    return is_rounded ? holding->held.peak : fit.bytes;
  }
  [[nodiscard]] std::optional<std::size_t> peak() const {
    if (!holding) return {};
    return std::max(holding->held.peak, least().value_or(0));
  }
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
  std::optional<Census> at_failure;  // Unless about as much is live as at the peak.
};

inline constexpr std::size_t live_points = 100'000;
// The search for the least memory takes tens of replays.
inline constexpr std::size_t most_events_to_fit = 1'000'000;

// A sentence, for a file of this format.
const char* how_to_get_stacks(const Trace& trace);

Report analyse(const Trace& trace, const Progress& progress = {},
               std::size_t fit_up_to = most_events_to_fit);

}  // namespace snug::reporting
