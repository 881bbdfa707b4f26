#pragma once

#include <algorithm>
#include <array>
#include <chrono>

#include "base/units.hpp"

namespace snug::sim {

// The simulated machine's time, with roughly the costs of an H200 on PCIe 5. It passes when the
// host calls the driver about pages, or waits.
class Clock {
 public:
  using Time = std::chrono::nanoseconds;
  enum class Direction : std::uint8_t { to_host, to_device };

  static constexpr Time page_call = std::chrono::microseconds(25);
  // Each of these is for one MiB.
  static constexpr Time making_host_page = std::chrono::microseconds(220);
  static constexpr Time mapping_host_page = std::chrono::microseconds(10);
  static constexpr Time unmapping_host_page = std::chrono::microseconds(3);
  static constexpr Time on_link = std::chrono::microseconds(20);
  static constexpr Time on_device = std::chrono::nanoseconds(400);

  static Time cost(Time per_mib, std::size_t bytes) {
    return per_mib * static_cast<Time::rep>(std::min(bytes, tib) / kib) / Time::rep{kib};
  }

  [[nodiscard]] Time now() const { return now_; }
  void spend(Time time) { now_ += time; }
  void wait_until(Time time) { now_ = std::max(now_, time); }
  // When bytes that may leave at `start` have arrived. The link carries both directions at once.
  Time cross(Direction direction, Time start, std::size_t bytes) {
    if (bytes == 0) return start;
    Time& free_at = link_free_at_.at(static_cast<std::size_t>(direction));
    return free_at = std::max(free_at, start) + cost(on_link, bytes);
  }

 private:
  Time now_{};
  std::array<Time, 2> link_free_at_{};
};

}  // namespace snug::sim
