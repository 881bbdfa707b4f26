#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "base/lock_by.hpp"

namespace snug::spilling {

// All calls that queue work pass through it, so that a move can stop them.
class WorkGate {
 public:
  // A flag that `try_enter` heeds. It spares a launch from asking each of them.
  class Concern {
   public:
    explicit Concern(WorkGate& gate) : gate_(gate) {}

    explicit operator bool() const { return on_; }
    void set(bool on) {
      if (on_.exchange(on) != on) gate_.concerns_ += on ? 1 : -1;
    }

   private:
    WorkGate& gate_;
    std::atomic<bool> on_ = false;
  };

  // Only if it is open, and there is no concern. A move raises its concern before it opens the
  // gate.
  bool try_enter() {
    ++inside_;
    if (!closed_ && concerns_ == 0) return true;
    --inside_;
    return false;
  }
  // Waits while another thread has it closed.
  void enter() {
    enter([] {});
  }
  template <typename BeforeWait>
  void enter(const BeforeWait& before_wait) {
    for (++inside_; closed_ && closer_ != std::this_thread::get_id(); ++inside_) {
      before_wait();
      --inside_;
      awaited_ = true;
      closed_.wait(true);
    }
  }
  void leave() { --inside_; }
  [[nodiscard]] bool is_empty() const { return inside_ == 0; }
  // Since it was last closed.
  [[nodiscard]] bool is_awaited() const { return awaited_; }

  // By a thread that is not inside. False, with the gate open, if others are at the deadline.
  bool close(std::chrono::steady_clock::time_point deadline) {
    if (!lock_by(closing_, deadline)) return false;
    closer_ = std::this_thread::get_id();
    awaited_ = false;
    closed_ = true;
    if (comes_true_by(deadline, [&] { return inside_ == 0; })) return true;
    open();
    return false;
  }
  void open() {
    closer_ = std::thread::id();
    closed_ = false;
    closed_.notify_all();
    closing_.unlock();
  }

 private:
  std::atomic<int> inside_ = 0;
  std::atomic<int> concerns_ = 0;
  std::atomic<bool> closed_ = false;
  std::atomic<bool> awaited_ = false;
  std::atomic<std::thread::id> closer_;
  std::mutex closing_;
};

}  // namespace snug::spilling
