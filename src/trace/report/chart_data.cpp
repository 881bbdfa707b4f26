#include "trace/report/chart_data.hpp"

#include <algorithm>

namespace snug::reporting {
namespace {

constexpr std::size_t most_marks = 10'000;

std::size_t stride_for(std::size_t marks) {
  return std::max<std::size_t>(1, (marks + most_marks - 1) / most_marks);
}

ScriptJson step_marks(const Trace& trace, std::size_t stride) {
  ScriptJson marks = ScriptJson::array();
  std::size_t steps = 0;
  for (std::size_t i = 0; i < trace.events.size(); ++i) {
    if (trace.events[i].action == Action::step && ++steps % stride == 0) {
      marks.push(position_of(trace, i + 1));
    }
  }
  return marks;
}

ScriptJson clock_marks(const Trace& trace) {
  ScriptJson at = ScriptJson::array();
  ScriptJson seconds = ScriptJson::array();
  const std::size_t stride = stride_for(trace.seconds.size());
  for (std::size_t i = 0; i < trace.seconds.size(); i += stride) {
    at.push(position_of(trace, trace.seconds[i].after));
    seconds.push(trace.seconds[i].value);
  }
  return ScriptJson::object({{"at", at}, {"seconds", seconds}});
}

// Counted from the last, which is the one that is judged.
ScriptJson failure_marks(const Trace& trace) {
  ScriptJson marks = ScriptJson::array();
  const std::size_t count = trace.failures.size();
  const std::size_t stride = stride_for(count);
  for (std::size_t i = (count - 1) % stride; i < count; i += stride) {
    marks.push(position_of(trace, trace.failures[i].after));
  }
  return marks;
}

ScriptJson move_marks(const Trace& trace) {
  ScriptJson marks = ScriptJson::array();
  const std::size_t stride = stride_for(trace.moves.size());
  for (std::size_t i = 0; i < trace.moves.size(); i += stride) {
    marks.push(position_of(trace, trace.moves[i].after));
  }
  return marks;
}

}  // namespace

ScriptJson curve_data(const Trace& trace, const Curve& curve) {
  ScriptJson gaps = ScriptJson::array();
  ScriptJson bytes = ScriptJson::array();
  std::size_t previous = trace.events_before;
  for (const auto& [after, value] : curve.points) {
    gaps.push(after - std::exchange(previous, after));
    bytes.push(value);
  }
  return ScriptJson::object(
      {{"gaps", gaps}, {"bytes", bytes}, {"stretch", curve.stretch}, {"peak", curve.peak}});
}

ScriptJson chart_data(const Trace& trace, const Report& report) {
  const std::size_t step_stride = stride_for(report.growth.steps);
  return ScriptJson::object({{"end", position_of(trace, trace.events.size())},
                             {"live", curve_data(trace, report.live)},
                             {"before", curve_data(trace, report.live_before)},
                             {"capacity", trace.capacity},
                             {"steps", step_marks(trace, step_stride)},
                             {"stepStride", step_stride},
                             {"clock", clock_marks(trace)},
                             {"moves", move_marks(trace)},
                             {"failures", failure_marks(trace)}});
}

}  // namespace snug::reporting
