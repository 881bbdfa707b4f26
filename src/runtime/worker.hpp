#pragma once

#include <pthread.h>

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>

namespace snug {

// A thread that runs one job when woken, and at a period. It exists from the first need on. No call
// but `stop` waits for the job.
class Worker {
 public:
  explicit Worker(std::function<void()> job) : job_(std::move(job)) {}
  ~Worker() { stop(); }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  void start();
  // Cannot fail, and does nothing before `start`.
  void wake();
  // Zero for none.
  void set_period(std::chrono::microseconds period);
  // The same for a worker that has started. It cannot fail, and does nothing if that is the period.
  void keep_period(std::chrono::microseconds period);
  void rest() { keep_period({}); }
  // For good. If the job outlasts `patience`, this returns false, the thread is left to it, and
  // this object must stay.
  bool stop(std::optional<std::chrono::seconds> patience = {});
  [[nodiscard]] bool running();

  // A forked child has no thread until the next `start`.
  void before_fork() { mutex_.lock(); }
  void after_fork(bool in_child);

 private:
  void run();

  const std::function<void()> job_;
  std::mutex mutex_;  // Guards what follows.
  std::condition_variable changed_;
  std::optional<pthread_t> thread_;  // Unlike a std::thread, it can be forgotten in a child.
  std::chrono::microseconds period_{0};
  bool woken_ = false;
  bool stopped_ = false;
};

}  // namespace snug
