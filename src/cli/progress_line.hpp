#pragma once

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <mutex>

#include "base/error.hpp"
#include "trace/progress.hpp"

namespace snug::cli {

// Shows the progress of long work on one line of stderr, if that is a terminal, until it goes out
// of scope.
class ProgressLine {
 public:
  ProgressLine() = default;
  ~ProgressLine() {
    if (shown_) std::fputs("\r\033[K", stderr);
  }
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  Progress callback() {
    if (isatty(STDERR_FILENO) == 0) return {};
    return [this](std::string_view task, double share) { show(task, share); };
  }

 private:
  using Clock = std::chrono::steady_clock;

  void show(std::string_view task, double share) {
    const std::scoped_lock lock(mutex_);
    if (Clock::now() < due_) return;
    due_ = Clock::now() + std::chrono::milliseconds(100);
    shown_ = true;
    const std::string amount = share < 0 ? "..." : fmt::format(": {:.0f}%", 100 * share);
    std::fputs(fmt::format("\r\033[K{}{}", task, amount).c_str(), stderr);
  }

  std::mutex mutex_;
  Clock::time_point due_ = Clock::now() + std::chrono::milliseconds(300);
  bool shown_ = false;
};

}  // namespace snug::cli
