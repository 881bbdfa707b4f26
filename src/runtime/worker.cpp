#include "runtime/worker.hpp"

#include <csignal>
#include <ctime>
#include <memory>
#include <system_error>

#include "base/error.hpp"

namespace snug {

void Worker::start() {
  const std::scoped_lock lock(mutex_);
  if (thread_ || stopped_) return;
  const auto body = [](void* worker) -> void* {
    pthread_setname_np(pthread_self(), "snugalloc");
    static_cast<Worker*>(worker)->run();
    return nullptr;
  };
  // The thread inherits the mask, and so never takes a signal that was meant for the program's own.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread{};
  const int error = pthread_create(&thread, nullptr, body, this);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (error != 0) {
    fail(Cause::driver, "cannot start the background thread: {}",
         std::generic_category().message(error));
  }
  thread_ = thread;
}

void Worker::wake() {
  const std::scoped_lock lock(mutex_);
  woken_ = true;
  changed_.notify_one();
}

void Worker::set_period(std::chrono::microseconds period) {
  if (period.count() > 0) start();
  const std::scoped_lock lock(mutex_);
  period_ = period;
  woken_ = true;
  changed_.notify_one();
}

void Worker::keep_period(std::chrono::microseconds period) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(period_, period) == period) return;
  woken_ = true;
  changed_.notify_one();
}

bool Worker::stop(std::optional<std::chrono::seconds> patience) {
  std::unique_lock lock(mutex_);
  stopped_ = true;
  changed_.notify_one();
  const std::optional<pthread_t> thread = std::exchange(thread_, std::nullopt);
  lock.unlock();
  if (!thread) return true;
  if (!patience) return pthread_join(*thread, nullptr) == 0;
  const timespec deadline{.tv_sec = std::time(nullptr) + patience->count()};
  return pthread_timedjoin_np(*thread, nullptr, &deadline) == 0;
}

bool Worker::running() {
  const std::scoped_lock lock(mutex_);
  return thread_.has_value();
}

void Worker::after_fork(bool in_child) {
  if (in_child) {
    thread_.reset();
    std::construct_at(&changed_);  // The old one counts a waiter that is gone.
  }
  mutex_.unlock();
}

void Worker::run() {
  std::unique_lock lock(mutex_);
  for (;;) {
    const auto due = [&] { return woken_ || stopped_; };
    if (period_.count() > 0) {
      changed_.wait_for(lock, period_, due);
    } else {
      changed_.wait(lock, due);
    }
    if (stopped_) return;
    woken_ = false;
    lock.unlock();
    report_on_failure(job_);
    lock.lock();
  }
}

}  // namespace snug
