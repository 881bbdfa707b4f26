#include "trace/replay.hpp"

#include <algorithm>

#include "trace/player.hpp"

namespace snug {
namespace {

// Takes the figures of a replay as it goes.
class Meter {
 public:
  explicit Meter(Player& player)
      : allocator_(player.allocator()),
        kernels_(player.kernels()),
        free_at_start_(allocator_.memory().info().free) {
    if (kernels_ != nullptr) step_began_ = kernels_->finish();
  }

  void after(const TraceEvent& event, std::size_t played) {
    if (event.action == Action::allocate) ++result_.allocations;
    after_call(played);
    if (event.action == Action::step) end_step();
  }

  void after_call(std::size_t played) {
    in_step_ = true;
    if (HeapLock(allocator_)->stats.counts.driver_calls != result_.driver_calls) note_held(played);
  }

  void end_step() {
    const Stats stats = allocator_.stats();
    result_.steps.push_back({stats.live.all.peak(), stats.held.all.peak(), stats.spilled.peak()});
    result_.peaks.live = std::max(result_.peaks.live, result_.steps.back().live);
    result_.peaks.held = std::max(result_.peaks.held, result_.steps.back().held);
    result_.peaks.spilled = std::max(result_.peaks.spilled, result_.steps.back().spilled);
    result_.driver_calls = stats.counts.driver_calls;
    result_.moves = stats.counts.moves;
    result_.moved = {stats.counts.moved_in, stats.counts.moved_out};
    HeapLock(allocator_)->stats.reset_peaks();
    in_step_ = false;
    if (kernels_ == nullptr) return;
    const auto began = std::exchange(step_began_, kernels_->finish());
    result_.step_seconds.push_back(std::chrono::duration<double>(step_began_ - began).count());
  }

  [[nodiscard]] bool in_step() const { return in_step_; }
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
  SimulatedKernels* const kernels_;
  const std::size_t free_at_start_;
  std::chrono::nanoseconds step_began_{};
  bool in_step_ = true;
  Replay result_;
};

}  // namespace

Replay replay(const Trace& trace, Instance& runtime, const Progress& progress) {
  Player player(trace, runtime);
  Meter meter(player);
  Replay& result = meter.result();
  const auto launch_all_due = [&] {
    while (player.launch_next()) meter.after_call(player.played());
  };
  try {
    for (const TraceEvent& event : trace.events) {
      launch_all_due();
      player.play_next();
      meter.after(event, player.played());
      notify(progress, "replaying", player.played(), trace.events.size());
    }
    launch_all_due();
  } catch (const Failure& failure) {
    if (failure.cause() != Cause::out_of_memory) throw;
    result.out_of_memory = failure.what();
  }
  if (result.out_of_memory || meter.in_step()) meter.end_step();
  return std::move(result);
}

}  // namespace snug
