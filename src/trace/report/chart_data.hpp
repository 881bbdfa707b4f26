#pragma once

#include "trace/report/report.hpp"
#include "trace/report/script_json.hpp"

namespace snug::reporting {

// The page counts events from the first that was recorded.
inline std::size_t position_of(const Trace& trace, std::size_t after) {
  return minus_or_zero(after, trace.events_before);
}

ScriptJson curve_data(const Trace& trace, const Curve& curve);

// What the chart has beside the curves of held memory.
ScriptJson chart_data(const Trace& trace, const Report& report);

}  // namespace snug::reporting
