#include "trace/report/spill_history.hpp"

#include <algorithm>
#include <span>

#include "trace/report/holding.hpp"

namespace snug::reporting {
namespace {

// Goes through the job's spilled bytes and moves once, a period at a time.
class SpillCounter {
 public:
  explicit SpillCounter(const Trace& trace) : levels_(trace.spilled), moves_(trace.moves) {}

  // Of what happened since the last call, while fewer than `end` events had been played.
  SpillFigures until(std::size_t end) {
    SpillFigures figures{.peak = spilled_};
    for (; !levels_.empty() && levels_.front().after < end; levels_ = levels_.subspan(1)) {
      spilled_ = levels_.front().value;
      figures.peak = std::max(figures.peak, spilled_);
    }
    for (; !moves_.empty() && moves_.front().after < end; moves_ = moves_.subspan(1)) {
      const auto [in, out] = moves_.front().value;
      ++figures.moves;
      figures.moved = {saturated_sum(figures.moved.in, in), saturated_sum(figures.moved.out, out)};
    }
    return figures;
  }

 private:
  std::span<const Level<std::size_t>> levels_;
  std::span<const Level<Moved>> moves_;
  std::size_t spilled_ = 0;
};

// How many events have been played at the end of each step. What follows the last mark is a step
// too. Empty if there is no mark.
std::vector<std::size_t> ends_of_steps(const Trace& trace) {
  std::vector<std::size_t> ends;
  for (std::size_t i = 0; i < trace.events.size(); ++i) {
    if (trace.events[i].action == Action::step) ends.push_back(i + 1);
  }
  if (!ends.empty() && ends.back() < trace.events.size()) ends.push_back(trace.events.size());
  return ends;
}

}  // namespace

std::optional<SpillHistory> spill_history(const Trace& trace) {
  if (trace.spilled.empty()) return {};
  CurveBuilder curve(trace.events_before, held_points);
  for (const auto& [after, bytes] : trace.spilled) curve.add(after, bytes);
  const std::vector<std::size_t> steps = ends_of_steps(trace);
  SpillHistory history{.spilled = std::move(curve).finish(),
                       .whole = SpillCounter(trace).until(unlimited),
                       .by_steps = !steps.empty()};

  const std::size_t count =
      history.by_steps ? steps.size() : trace.events.size() - trace.events_before;
  const std::size_t length = (count + most_spill_periods - 1) / most_spill_periods;
  SpillCounter counter(trace);
  for (std::size_t done = 0; done < count; done += length) {
    const std::size_t last = std::min(done + length, count);
    const std::size_t end = history.by_steps ? steps[last - 1] : trace.events_before + last;
    history.periods.push_back({done + 1, last, counter.until(last == count ? unlimited : end)});
  }
  return history;
}

}  // namespace snug::reporting
