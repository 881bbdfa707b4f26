#pragma once

#include "backend/backend.hpp"

namespace snug {

// Fills memory that no program should touch, and finds out later whether one has. Each call waits
// for its own work, and for no other.
class Poison {
 public:
  // All bits set: a NaN in every floating-point type that has one, and -1 as an integer.
  static constexpr unsigned char value = 0xff;

  // With `under_asan`, it is ordinary host memory that the sanitizer has been told to watch.
  Poison(Device& device, Kind kind, std::string place, bool under_asan)
      : device_(device), kind_(kind), place_(std::move(place)), under_asan_(under_asan) {}

  // No queued work may be using the span.
  void apply(Span span, const MemoryTraits& traits) const;
  [[nodiscard]] std::optional<Address> first_change(Span span, const MemoryTraits& traits) const;

  // For good, once some of the memory is gone. It then touches nothing, and finds no change.
  void give_up() { given_up_ = true; }

  // For messages, such as "cuda device 0".
  [[nodiscard]] const std::string& place() const { return place_; }

 private:
  class Permit;

  // On some devices the host may not touch managed memory while any kernel runs.
  [[nodiscard]] bool by_host(const MemoryTraits& traits) const {
    return traits.host_accessible && kind_ != Kind::managed;
  }

  Device& device_;
  const Kind kind_;
  const std::string place_;
  const bool under_asan_;
  bool given_up_ = false;
};

}  // namespace snug
