#include "trace/replay.hpp"

#include <algorithm>

#include "trace/player.hpp"

namespace snug {
namespace {

// Takes the figures of a replay as it goes.
class Meter {
 public:
  explicit Meter(LockedHeap& allocator)
      : allocator_(allocator), free_at_start_(allocator.memory().info().free) {}

  void after(const TraceEvent& event, std::size_t played) {
    if (event.action == Action::allocate) ++result_.allocations;
    if (event.action == Action::step) end_step();
    if (HeapLock(allocator_)->stats.counts.driver_calls != result_.driver_calls) note_held(played);
  }

  void end_step() {
    const Stats stats = allocator_.stats();
    result_.steps.push_back({stats.live.all.peak(), stats.held.all.peak()});
    result_.peaks.live = std::max(result_.peaks.live, result_.steps.back().live);
    result_.peaks.held = std::max(result_.peaks.held, result_.steps.back().held);
    result_.driver_calls = stats.counts.driver_calls;
    HeapLock(allocator_)->stats.reset_peaks();
  }

  Replay& result() { return result_; }

 private:
  void note_held(std::size_t played) {
    const Stats stats = allocator_.stats();
    result_.driver_calls = stats.counts.driver_calls;
    result_.peak_by_driver = std::max(
        result_.peak_by_driver, minus_or_zero(free_at_start_, allocator_.memory().info().free));
    const std::size_t held = stats.held.all.current();
    if (result_.held.empty() || result_.held.back().value != held) {
      result_.held.push_back({played, held});
    }
  }

  LockedHeap& allocator_;
  const std::size_t free_at_start_;
  Replay result_;
};

}  // namespace

Replay replay(const Trace& trace, Instance& runtime, const Progress& progress) {
  constexpr std::size_t events_per_notice = 4096;
  Player player(trace, runtime);
  Meter meter(player.allocator());
  Replay& result = meter.result();
  try {
    for (const TraceEvent& event : trace.events) {
      player.play_next();
      meter.after(event, player.played());
      if (progress && player.played() % events_per_notice == 0) {
        progress("replaying",
                 static_cast<double>(player.played()) / static_cast<double>(trace.events.size()));
      }
    }
  } catch (const Failure& failure) {
    if (failure.cause() != Cause::out_of_memory) throw;
    result.out_of_memory = failure.what();
  }
  if (result.out_of_memory || trace.events.empty() || trace.events.back().action != Action::step) {
    meter.end_step();
  }
  return std::move(result);
}

}  // namespace snug
