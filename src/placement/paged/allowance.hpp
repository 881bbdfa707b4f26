#pragma once

#include "core/usage.hpp"
#include "order/stream_order.hpp"
#include "placement/tuning.hpp"

namespace snug {

// The time that an arena may spend on staying tight while the device has room. A job earns it by
// its calls and its size. Once it is spent, the arena takes memory instead.
class Allowance {
 public:
  using Cost = tuning::Cost;

  Allowance(const StreamOrder& order, const Usage& usage)
      : order_(order), usage_(usage), frees_(order.now()) {}

  // Whether it covers work that spares the heap `spared` bytes of growth.
  bool covers(Cost cost, std::size_t spared) {
    earn();
    return balance_ + reserve_at(usage_.held() + spared) +
               for_bytes(tuning::worth_of_a_gib, spared) >=
           cost;
  }
  void spend(Cost cost) { balance_ -= cost; }
  // For when memory has been given back. A job that starts over earns what a new one would.
  void note_release() {
    if (usage_.held() > held_ / tuning::restart_share) return;
    held_ = usage_.held();
    streams_ = 0;
    balance_ = std::max(balance_, Cost(0));
  }

  static Cost times(Cost each, std::size_t count) { return each * static_cast<Cost::rep>(count); }

 private:
  static Cost for_bytes(Cost per_gib, std::size_t bytes) {
    return times(per_gib, bytes / mib) / (gib / mib);
  }
  // How far `value` lies above `highest`, which follows it.
  static std::size_t rise(std::size_t& highest, std::size_t value) {
    return minus_or_zero(value, std::exchange(highest, std::max(highest, value)));
  }

  [[nodiscard]] Cost reserve_at(std::size_t size) const {
    const std::size_t far = (usage_.peak / tuning::reserve_share / mib) + 1;
    const std::size_t over = std::min(minus_or_zero(size, usage_.peak) / mib, far);
    return times(tuning::reserve, over) / static_cast<Cost::rep>(far);
  }

  void earn() {
    const std::size_t streams = std::min(order_.streams.count(), tuning::streams_with_allowance);
    balance_ += times(tuning::allowance_per_free, rise(frees_, order_.now())) +
                times(tuning::allowance_per_stream, rise(streams_, streams)) +
                for_bytes(tuning::allowance_per_gib_held, rise(held_, usage_.held()));
    balance_ = std::min(balance_, tuning::most_allowance);
  }

  const StreamOrder& order_;
  const Usage& usage_;
  Cost balance_{0};
  // What has been paid for.
  std::size_t frees_;
  std::size_t streams_ = 0;
  std::size_t held_ = 0;
};

}  // namespace snug
