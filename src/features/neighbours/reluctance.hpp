#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <mutex>

#include "features/neighbours/tuning.hpp"

namespace snug::neighbours {

// Keeps two working processes from taking a device's memory from each other in turn. Thread-safe.
class Reluctance {
 public:
  // `launches` counts those of the process. Returns how much longer it must stay without any.
  Clock::duration wait_for_idleness(std::uint64_t launches, Clock::time_point now) {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(launches_, launches) != launches) idle_since_ = now;
    return std::max(idle_since_ + needed(now) - now, Clock::duration::zero());
  }
  // Whether it has lately had to ask for what it gave.
  bool is_wary(Clock::time_point now) {
    const std::scoped_lock lock(mutex_);
    return needed(now) > least_idle;
  }

  void note_gift(Clock::time_point began, Clock::time_point now) {
    const std::scoped_lock lock(mutex_);
    took_ = now - began;
    regretted_before_ = now + soon + took_;
  }
  // It needs memory, and the neighbours cannot spare any. Unless `sure`, that shows a mistake only
  // soon after a gift.
  void note_need(Clock::time_point now, bool sure) {
    const std::scoped_lock lock(mutex_);
    if (now >= std::exchange(regretted_before_, {}) && !sure) return;
    raised_to_ =
        std::clamp<Clock::duration>(growth_of_idle * needed(now), idle_after_a_mistake, most_idle);
    raised_at_ = now;
  }

 private:
  [[nodiscard]] Clock::duration needed(Clock::time_point now) const {
    const std::chrono::duration<double> half_life =
        std::max<Clock::duration>(least_half_life, moves_per_half_life * took_);
    const auto left = raised_to_ * std::exp2(std::min(0.0, (raised_at_ - now) / half_life));
    return std::max<Clock::duration>(least_idle, std::chrono::floor<Clock::duration>(left));
  }

  std::mutex mutex_;
  std::uint64_t launches_ = ~std::uint64_t{0};
  Clock::time_point idle_since_;
  Clock::duration took_{};  // The last gift.
  Clock::time_point regretted_before_;
  Clock::duration raised_to_{};
  Clock::time_point raised_at_;
};

}  // namespace snug::neighbours
