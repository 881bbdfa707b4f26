#include "base/program_clock.hpp"

#include <algorithm>
#include <atomic>

namespace snug {
namespace {

struct ClockState {
  std::int32_t pauses = 0;
  // The reading while it stands still. While it runs, how far it is behind the wall's.
  ProgramClock::Reading time = 0;

  bool operator==(const ClockState&) const = default;
};

constinit std::atomic<ClockState> clock_state;
static_assert(std::atomic<ClockState>::is_always_lock_free);

ProgramClock::Reading wall_reading() {
  const auto time = std::chrono::steady_clock::now().time_since_epoch();
  return static_cast<ProgramClock::Reading>(time / std::chrono::microseconds(1));
}

}  // namespace

ProgramClock::Reading ProgramClock::now() {
  for (;;) {
    const ClockState state = clock_state;
    if (state.pauses > 0) return state.time;
    const Reading wall = wall_reading();
    if (state == clock_state.load()) return wall - state.time;
  }
}

// A pause takes effect a moment after it has read the wall's clock, which can set this one back.
std::chrono::microseconds ProgramClock::since(Reading start) {
  return std::chrono::microseconds(std::max(static_cast<std::int32_t>(now() - start), 0));
}

void ProgramClock::restart_after_fork() {
  clock_state = ClockState();
}

void ProgramClock::count_pauses(int change) {
  ClockState state = clock_state;
  ClockState next;
  do {
    // The thread that forked may end a pause that the child has forgotten.
    next = {std::max(state.pauses + change, 0), state.time};
    if ((state.pauses == 0) != (next.pauses == 0)) next.time = wall_reading() - state.time;
  } while (!clock_state.compare_exchange_weak(state, next));
}

}  // namespace snug
