#include "trace/expandable/replay.hpp"

#include "trace/expandable/model.hpp"

namespace snug::expandable {

Replay replay(const Trace& trace, std::size_t capacity, const Progress& progress) {
  Model model(trace, capacity);
  const Model::Figures& now = model.figures();
  Replay result;
  Peaks step;
  bool in_step = true;
  try {
    for (const TraceEvent& event : trace.events) {
      model.play_next();
      notify(progress, "replaying", model.played(), trace.events.size());
      if (event.action == Action::allocate) ++result.allocations;
      if (now.held != (result.held.empty() ? 0 : result.held.back().value))
        result.held.push_back({model.played(), now.held});
      step = {std::max(step.live, now.live), std::max(step.held, now.held)};
      in_step = event.action != Action::step;
      if (!in_step) result.steps.push_back(std::exchange(step, {now.live, now.held}));
    }
  } catch (const Failure& failure) {
    if (failure.cause() != Cause::out_of_memory) throw;
    result.out_of_memory = failure.what();
  }
  if (result.out_of_memory || in_step) result.steps.push_back(step);
  result.peaks = {now.peak_live, now.peak_held};
  result.peak_by_driver = now.peak_held;
  result.driver_calls = now.driver_calls;
  return result;
}

}  // namespace snug::expandable
