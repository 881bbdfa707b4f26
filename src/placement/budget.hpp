#pragma once

#include "core/counted_memory.hpp"
#include "core/usage.hpp"
#include "order/stream_order.hpp"
#include "placement/tuning.hpp"

namespace snug {

// How far a miss may go. The heap tries them in this order.
enum class Effort : std::uint8_t {
  within_budget,  // What costs next to no memory.
  over_budget,    // Grow, now that the heap has asked what is idle.
  tight,          // The same, within what the device says is free.
  frugal,         // In the way that asks least of the driver.
  last,           // At any cost to later requests.
};

// How much an arena should hold, and how much it can.
class Budget {
 public:
  Budget(Memory& memory, const StreamOrder& order, const Usage& usage)
      : memory_(memory, usage.counts()), order_(order), usage_(usage) {}

  // Of allocated bytes, once the need is met.
  [[nodiscard]] std::size_t peak_with(const Need& need) const {
    return std::max(usage_.peak, usage_.allocated + need.size);
  }
  [[nodiscard]] std::size_t slack() const { return tuning::slack_for(usage_.peak); }
  [[nodiscard]] bool exceeded() const { return usage_.held() > usage_.peak + slack(); }

  // For one attempt of a miss, by an arena that would like to hold no more than `aim`.
  Bounds bounds(std::size_t aim, Effort effort);
  bool allows(std::size_t growth, const Bounds& bounds);

  // The most that the arena could hold, by the hard limit and by what the driver last said. It is
  // asked again once `growth` would change the heap by an eighth.
  std::size_t capacity(std::size_t growth);
  // The same without passing the soft limit either.
  std::size_t ceiling(std::size_t growth) {
    return std::min(usage_.limits().soft, capacity(growth));
  }

 private:
  std::size_t ask_capacity(std::size_t growth);
  [[nodiscard]] std::size_t known_capacity() const;

  CountedMemory memory_;
  const StreamOrder& order_;
  const Usage& usage_;
  // As things stood when the driver was last asked.
  std::size_t capacity_ = 0;  // Held and free on the device.
  std::size_t held_ = 0;
  std::size_t size_ = 0;  // With the growth in question.
  Tick asked_at_ = 0;
};

}  // namespace snug
