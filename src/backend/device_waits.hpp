#pragma once

#include <csignal>
#include <functional>
#include <future>
#include <map>
#include <mutex>

#include "backend/backend.hpp"

namespace snug {

// Events over a whole device, for a driver that can only block until the device is done. A thread
// makes that call, one at a time, and the event has passed when it returns. Thread-safe.
class DeviceWaits {
 public:
  explicit DeviceWaits(std::function<void()> synchronize) : synchronize_(std::move(synchronize)) {}

  // False while the last call is still blocked.
  bool try_record(EventHandle event) {
    const std::scoped_lock lock(mutex_);
    if (latest_.valid() && !is_ready(latest_)) return false;
    std::promise<void> started;
    const std::future<void> has_started = started.get_future();
    latest_ = std::async(std::launch::async, [this, started = std::move(started)]() mutable {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, nullptr);
      started.set_value();
      synchronize_();
    });
    // A call that is under way does not disturb a capture that begins later. One that starts does.
    has_started.wait();
    latest_.wait_for(time_to_enter);
    events_[event] = latest_;
    used_ = true;
    return true;
  }

  // For an event that is recorded in the usual way, or destroyed.
  void forget(EventHandle event) {
    if (!used_) return;
    const std::scoped_lock lock(mutex_);
    events_.erase(event);
  }

  // Both throw the driver's error. An event that was not recorded here has passed.
  bool passed(EventHandle event) {
    const Call call = call_of(event);
    if (call.valid() && !is_ready(call)) return false;
    if (call.valid()) call.get();
    return true;
  }
  void wait(EventHandle event) {
    if (const Call call = call_of(event); call.valid()) call.get();
  }
  // An error is left to whoever asks about the event.
  void wait_for_all() {
    if (const Call call = latest_call(); call.valid()) call.wait();
  }
  bool wait_for_all(Deadline deadline) {
    const Call call = latest_call();
    return !call.valid() || call.wait_until(deadline) == std::future_status::ready;
  }

 private:
  using Call = std::shared_future<void>;
  static constexpr std::chrono::microseconds time_to_enter{500};

  static bool is_ready(const Call& call) {
    return call.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }

  Call latest_call() {
    const std::scoped_lock lock(mutex_);
    return latest_;
  }

  Call call_of(EventHandle event) {
    if (!used_) return {};
    const std::scoped_lock lock(mutex_);
    const auto found = events_.find(event);
    return found != events_.end() ? found->second : Call();
  }

  const std::function<void()> synchronize_;
  std::atomic<bool> used_ = false;
  std::mutex mutex_;  // Guards what follows.
  std::map<EventHandle, Call> events_;
  Call latest_;
};

}  // namespace snug
