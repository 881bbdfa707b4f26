#pragma once

#include <functional>
#include <list>
#include <mutex>
#include <new>

#include "base/error.hpp"

namespace snug {

// Frees from threads that may not call the driver, nor wait for a thread that does, and
// from those that hold a heap's lock already.
class DeferredFrees {
 public:
  using Free = std::function<void()>;

  void push(Free free) {
    const std::scoped_lock lock(queue_mutex_);
    queue_.push_back(std::move(free));
  }

  // Once this returns, all that was pushed before is freed, here or on another thread. No heap's
  // lock may be held. The errors have nobody left to go to but stderr. A free that finds no host
  // memory stays for the next time.
  void drain() {
    const std::scoped_lock draining(drain_mutex_);
    std::unique_lock lock(queue_mutex_);
    std::list<Free> batch = std::exchange(queue_, {});
    lock.unlock();
    batch.remove_if([&](const Free& each) { return settle(each); });
    lock.lock();
    queue_.splice(queue_.begin(), batch);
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
  [[nodiscard]] static bool settle(const Free& free) {
    try {
      free();
    } catch (const std::bad_alloc&) {
      return false;
    } catch (const std::exception& error) {
      report(error);
    }
    return true;
  }

  std::mutex drain_mutex_;
  std::mutex queue_mutex_;
  std::list<Free> queue_;
};

}  // namespace snug
