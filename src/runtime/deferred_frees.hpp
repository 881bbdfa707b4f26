#pragma once

#include <functional>
#include <mutex>
#include <utility>
#include <vector>

#include "base/error.hpp"

namespace snug {

// Frees from threads that may not call the driver, nor wait for a thread that does.
class DeferredFrees {
 public:
  struct Free {
    void* pointer = nullptr;
    bool handed_over = false;
  };

  explicit DeferredFrees(std::function<void(Free)> free) : free_(std::move(free)) {}

  void push(Free free) {
    const std::scoped_lock lock(queue_mutex_);
    queue_.push_back(free);
  }

  // Once this returns, all that was pushed before is freed, here or on another thread. No heap's
  // lock may be held. The errors have nobody left to go to but stderr.
  void drain() {
    const std::scoped_lock draining(drain_mutex_);
    std::unique_lock lock(queue_mutex_);
    const std::vector<Free> batch = std::exchange(queue_, {});
    lock.unlock();
    for (const Free& each : batch) report_on_failure([&] { free_(each); });
  }

  void lock() {
    drain_mutex_.lock();
    queue_mutex_.lock();
  }
  void unlock() {
    queue_mutex_.unlock();
    drain_mutex_.unlock();
  }

 private:
  const std::function<void(Free)> free_;
  std::mutex drain_mutex_;
  std::mutex queue_mutex_;
  std::vector<Free> queue_;
};

}  // namespace snug
