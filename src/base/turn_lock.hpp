#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "base/hot_lines.hpp"

namespace snug {

// A lock for work that mostly takes nanoseconds, and now and then seconds. It costs one atomic
// operation where a mutex costs two, since nobody has to be woken: waiters spin briefly, then nap.
//
// Handing the guarded data to another processor costs more than ten uses do. So threads that do
// little but take the lock book turns of 250 µs, and sleep until theirs begins. Turns only keep
// them out of each other's way: anybody may take the lock at any time, unless a thread that has
// waited a millisecond for it has claimed it.
class TurnLock {
 public:
  void lock() {
    if (!try_unless_claimed()) [[unlikely]] {
      wait();
    }
  }
  // For when another processor has most likely had it last.
  void lock_from_afar() {
    prefetch_for_write(&held_);
    lock();
  }
  bool try_lock() { return !held_.exchange(true, std::memory_order_acquire); }
  void unlock() {
    uses_.store(uses_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    held_.store(false, std::memory_order_release);
  }
  // Whether a thread has waited so long that it comes next.
  [[nodiscard]] bool claimed() const { return claimed_.load(std::memory_order_relaxed); }

  // Whether threads have lately met at the lock again and again. Asking moves no cache line.
  [[nodiscard]] bool contended() const { return contended_.load(std::memory_order_relaxed); }
  // Under the lock. The first begins that state, and the second ends it after a long calm.
  void note_collision();
  void review_contention() {
    constexpr std::uint32_t calm_uses = 4096;
    if (uses_since_collision() > calm_uses) contended_.store(false, std::memory_order_relaxed);
  }

 private:
  using Time = std::chrono::steady_clock::time_point;

  bool try_unless_claimed() { return !claimed() && try_lock(); }
  [[nodiscard]] std::uint32_t uses_since_collision() const {
    return uses_.load(std::memory_order_relaxed) - last_collision_;
  }
  bool claim(Time now);
  [[nodiscard]] bool is_saturated() const;
  void wait_for_turn();
  bool spin(bool has_claim);
  [[gnu::noinline]] void wait();

  alignas(line_pair) std::atomic<bool> contended_ = false;
  alignas(line_pair) std::atomic<bool> held_ = false;
  std::uint32_t last_collision_ = 0;  // In uses.
  // The rest only steers who comes next, so a lost update does no harm.
  std::atomic<bool> claimed_ = false;
  std::atomic<Time> claimed_at_;
  std::atomic<std::uint32_t> uses_ = 0;
  std::atomic<Time> last_turn_;  // The start of the last one booked.
  std::atomic<Time> paused_until_;
  std::atomic<int> setbacks_ = 0;  // Turns in a row that did not pay. Each doubles the pause.
};

}  // namespace snug
