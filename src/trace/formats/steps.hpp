#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/builder.hpp"

namespace snug {

// Finds a PyTorch job's steps in its annotations: the profiler's own, or else those of an
// optimizer.
class StepFinder {
 public:
  static bool is_profiler_step(std::string_view name) { return name.starts_with("ProfilerStep#"); }

  void note_end(std::string_view name, double time) {
    if (is_profiler_step(name)) profiler_.push_back(time);
    if (!name.starts_with("Optimizer.step#")) return;
    // A job with two optimizers steps each once.
    if (optimizer_.empty()) optimizer_name_ = name;
    if (name == optimizer_name_) optimizer_.push_back(time);
  }

  // The latest first. No time may be NaN.
  [[nodiscard]] std::vector<double> ends() const {
    std::vector<double> times = profiler_.empty() ? optimizer_ : profiler_;
    std::ranges::sort(times, std::greater());
    return times;
  }

 private:
  std::vector<double> profiler_;
  std::vector<double> optimizer_;
  std::string optimizer_name_;
};

// Puts the steps among one device's events, whose times are in microseconds.
class StepClock {
 public:
  StepClock(TraceBuilder& builder, const std::vector<double>& ends)
      : builder_(builder), ends_(ends), left_(ends.size()) {}

  void advance(double time) {
    // Steps with no event of this device are not its steps.
    bool stepped = false;
    for (; left_ > 0 && ends_[left_ - 1] < time; --left_) stepped = true;
    if (stepped && started_) builder_.step();
    started_ = true;
    builder_.set_time(time / 1e6);
  }

  void finish() {
    if (started_ && left_ > 0) builder_.step();
  }

 private:
  TraceBuilder& builder_;
  const std::vector<double>& ends_;
  std::size_t left_;
  bool started_ = false;
};

}  // namespace snug
