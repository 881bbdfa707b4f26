#include "base/turn_lock.hpp"

#include <algorithm>
#include <utility>

#include "base/callout.hpp"
#include "base/error.hpp"
#include "base/nap.hpp"

namespace snug {
namespace {

using namespace std::chrono_literals;
using LockClock = std::chrono::steady_clock;

constexpr auto turn = 250us;
constexpr auto patience = 1ms;

// Threads that hand a lock back and forth manage about one use a microsecond. One that has it to
// itself manages ten or more.
constexpr auto contended_use = 1200ns;
constexpr auto fair_use = 400ns;
constexpr int waiting_share = 3;
constexpr std::uint32_t enough_uses = 32;
constexpr int most_setbacks = 7;

// When this thread began to watch how busy a lock is.
struct Watch {
  const TurnLock* lock = nullptr;
  LockClock::time_point since;
  std::uint32_t uses = 0;
  LockClock::duration waited{0};
};

thread_local Watch watch;

void relax() {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

// Whether this thread has collided before, not long ago, and since then the lock was in constant
// use and the thread has mostly been waiting for it.
bool TurnLock::is_saturated() const {
  const LockClock::time_point now = LockClock::now();
  const std::uint32_t uses = uses_.load(std::memory_order_relaxed);
  const bool fresh =
      watch.lock == this && now - watch.since < 4 * turn && now > paused_until_.load();
  if (fresh && uses - watch.uses < enough_uses) return false;
  const Watch old = std::exchange(watch, {this, now, uses});
  const LockClock::duration time = now - old.since;
  return fresh && time < (uses - old.uses) * contended_use && old.waited > time / waiting_share;
}

void TurnLock::wait_for_turn() {
  const LockClock::time_point start = watch.since;
  LockClock::time_point last = last_turn_.load(std::memory_order_relaxed);
  LockClock::time_point own;
  do {
    own = std::max(last, start) + turn;
  } while (!last_turn_.compare_exchange_weak(last, own, std::memory_order_relaxed));
  nap(own - start);

  const Watch old = std::exchange(watch, {this, LockClock::now(), uses_.load()});
  if (paused_until_.load() > start) return;
  if (watch.since - start < (watch.uses - old.uses) * fair_use) {
    setbacks_ = 0;
    return;
  }
  // Threads with work of their own between calls do better side by side.
  const int setbacks = setbacks_ = std::min(setbacks_ + 1, most_setbacks);
  paused_until_ = watch.since + ((own - start) * (1 << setbacks));
}

bool TurnLock::spin(bool has_claim) {
  constexpr int tries = 128;
  for (int i = 0; i < tries; ++i) {
    if (!held_.load(std::memory_order_relaxed) && (has_claim ? try_lock() : try_unless_claimed()))
      return true;
    relax();
  }
  return false;
}

// A claim lapses unless it is renewed: its thread may be gone, after a fork or a signal.
bool TurnLock::claim(Time now) {
  if (claimed_.exchange(true) && now - claimed_at_.load() < 8 * patience) return false;
  claimed_at_ = now;
  return true;
}

void TurnLock::wait() {
  if (Callout::within(this)) refuse_reentry();
  if (is_saturated()) wait_for_turn();

  const LockClock::time_point arrival = LockClock::now();
  LockClock::time_point start = arrival;
  bool has_claim = false;
  while (!spin(has_claim)) {
    const LockClock::time_point now = LockClock::now();
    if (has_claim) claimed_at_ = now;
    if (!has_claim && now - start > patience && claim(now)) {
      has_claim = true;
      start = now;  // The lock lies unused while its claimant naps, so the naps start short again.
    } else {
      nap(std::min<LockClock::duration>((now - start) / 8, patience));
    }
  }
  if (has_claim) claimed_ = false;
  watch.waited += LockClock::now() - arrival;
  note_collision();
}

void TurnLock::note_collision() {
  constexpr std::uint32_t close_uses = 64;
  if (uses_since_collision() < close_uses && !contended()) contended_ = true;
  last_collision_ = uses_.load(std::memory_order_relaxed);
}

void refuse_reentry() {
  fail(Cause::unsupported,
       "a pool's own allocate or release function has called the allocator; only frees and "
       "the ends of pools and captures may come from there");
}

}  // namespace snug
