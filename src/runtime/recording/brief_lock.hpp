#pragma once

#include <atomic>
#include <chrono>
#include <thread>

#include "runtime/recording/uncancellable.hpp"

namespace snug::recording {

// For a few nanoseconds' work with no system call. It takes one atomic operation where a mutex
// takes two, which were a third of the cost of recording.
class BriefLock {
 public:
  void lock() {
    while (held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      wait();
    }
  }
  bool try_lock() { return !held_.exchange(true, std::memory_order_acquire); }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  // A holder that takes long has lost its processor. Yielding would not give it to one of lower
  // priority, but sleeping does.
  [[gnu::noinline]] void wait() const {
    const Uncancellable guard;
    constexpr int patience = 2000;
    for (int tries = 0; held_.load(std::memory_order_relaxed); ++tries) {
      if (tries >= patience) std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
  }

  std::atomic<bool> held_ = false;
};

}  // namespace snug::recording
