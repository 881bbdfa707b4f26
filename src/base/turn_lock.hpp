#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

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
  bool try_lock() { return !held_.exchange(true, std::memory_order_acquire); }
  void unlock() {
    uses_.store(uses_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    held_.store(false, std::memory_order_release);
  }
  // Whether a thread has waited so long that it comes next.
  [[nodiscard]] bool claimed() const { return claimed_.load(std::memory_order_relaxed); }

 private:
  using Time = std::chrono::steady_clock::time_point;

  bool try_unless_claimed() { return !claimed() && try_lock(); }
  bool claim(Time now);
  [[nodiscard]] bool is_saturated() const;
  void wait_for_turn();
  bool spin(bool has_claim);
  [[gnu::noinline]] void wait();

  std::atomic<bool> held_ = false;
  // The rest only steers who comes next, so a lost update does no harm.
  std::atomic<bool> claimed_ = false;
  std::atomic<Time> claimed_at_;
  std::atomic<std::uint32_t> uses_ = 0;
  std::atomic<Time> last_turn_;  // The start of the last one booked.
  std::atomic<Time> paused_until_;
  std::atomic<int> setbacks_ = 0;  // Turns in a row that did not pay. Each doubles the pause.
};

}  // namespace snug
