#include "trace/report/report.hpp"

#include <future>

namespace snug::reporting {
namespace {

void draw_live(const Trace& trace, Report& report) {
  CurveBuilder all(trace.events_before, live_points);
  CurveBuilder old(trace.events_before, held_points);
  Tally live;
  Tally live_before;
  std::size_t played = 0;
  for (const TraceEvent& event : trace.events) {
    live.apply(event);
    if (trace.sites[event.site].before) live_before.apply(event);
    all.add(++played, live.bytes);
    old.add(played, live_before.bytes);
  }
  report.live = std::move(all).finish();
  report.live_before = std::move(old).finish();
}

void replay_strategies(const Trace& trace, Report& report, const Progress& progress) {
  std::vector<std::future<void>> replays;
  replays.reserve(report.strategies.size());
  for (StrategyReport& each : report.strategies) {
    replays.push_back(
        std::async([&] { each.holding = replayed_holding(trace, each.fit.strategy, progress); }));
  }
  for (std::future<void>& each : replays) each.get();
}

}  // namespace

const char* how_to_get_stacks(const Trace& trace) {
  if (trace.format == "pytorch_profile")
    return "To see which lines made them, profile with with_stack=True.";
  if (trace.format == "pytorch_snapshot") {
    return "To see which lines made them, call torch.cuda.memory._record_memory_history() before "
           "the job allocates, or record it with 'snugalloc run --stacks --record FILE', which "
           "also covers "
           "the backward pass.";
  }
  return trace.state ? "To see which lines made them, run the job with 'snugalloc run --stacks'."
                     : "To see which lines made them, record the job with 'snugalloc run --stacks "
                       "--record FILE'.";
}

Report analyse(const Trace& trace, const Progress& progress, std::size_t fit_up_to) {
  Report report{.fitted = trace.events.size() <= fit_up_to};
  // Replaying a state would only pack what is live.
  std::vector<Fit> fits = trace.state ? std::vector<Fit>() : every_strategy();
  report.verdict = fit_and_judge(trace, report.fitted ? fits : std::span<Fit>(), progress);
  for (const Fit& fit : fits) report.strategies.push_back({fit});
  replay_strategies(trace, report, progress);

  if (progress) progress("counting what is live", -1);
  draw_live(trace, report);
  report.recorded = recorded_holding(trace);
  report.spilling = spill_history(trace);
  Origins origins(trace);
  report.at_peak = take_census(trace, origins, trace.peak_live_after);
  report.growth = find_growth(trace, origins);
  if (report.verdict) {
    const FailedRequest& failure = report.verdict->failure;
    report.failed_origin = origins[origins.of(failure.request)];
    if (minus_or_zero(trace.peak_live, failure.live) > trace.peak_live / 1000 ||
        failure.unseen > 0) {
      report.at_failure = take_census(trace, origins, failure.after);
    }
  }
  return report;
}

}  // namespace snug::reporting
