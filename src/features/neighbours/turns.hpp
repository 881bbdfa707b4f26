#pragma once

#include <cstdint>
#include <utility>

#include "features/neighbours/tuning.hpp"
#include "features/spilling/tuning.hpp"

namespace snug::neighbours {

// Tells a process whose every pause is a neighbour's turn. If it makes way as its pause begins, the
// neighbour waits only for its own pages to come in.
class Turns {
 public:
  // `launches` counts those of the process. True if it should make way now.
  bool look(std::uint64_t launches, Clock::time_point now) {
    if (std::exchange(launches_, launches) != launches) {
      if (state_ == State::resting || state_ == State::aside) in_a_row_ = 0;
      state_ = State::working;
      since_ = now;
    } else if (state_ == State::working && now - since_ >= least_rest) {
      state_ = State::resting;
      return in_a_row_ >= turns_to_expect_another;
    }
    return false;
  }

  // To a neighbour that has asked.
  void note_gift(std::size_t bytes, bool live, Clock::time_point now) {
    if (state_ == State::working || state_ == State::resting) {
      bytes_ = 0;
      is_counted_ = false;
    }
    bytes_ += bytes;
    note_taken(live || state_ == State::aside, now);
  }
  // It has made way unasked, which has left the device this much free.
  void note_aside(std::size_t free) {
    state_ = State::aside;
    is_counted_ = false;
    free_ = free;
  }
  void note_free(std::size_t free, Clock::time_point now) {
    if (free + (bytes_ / 2) < free_) note_taken(/*counts=*/true, now);
  }

  [[nodiscard]] bool is_aside() const { return state_ == State::aside; }
  [[nodiscard]] bool are_worth_watching(Clock::time_point now) const {
    return in_a_row_ > 0 && now - taken_at_ < spilling::longest_turn;
  }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  enum class State : std::uint8_t { working, resting, aside, taken };

  void note_taken(bool counts, Clock::time_point now) {
    if (now - std::exchange(taken_at_, now) >= spilling::longest_turn) in_a_row_ = 0;
    if (counts && !std::exchange(is_counted_, true)) ++in_a_row_;
    state_ = State::taken;
  }

  State state_ = State::working;
  std::uint64_t launches_ = 0;
  Clock::time_point since_;
  Clock::time_point taken_at_;
  std::size_t in_a_row_ = 0;  // Pauses in which a neighbour has needed live memory.
  bool is_counted_ = false;
  std::size_t bytes_ = 0;  // That it has needed.
  std::size_t free_ = 0;
};

}  // namespace snug::neighbours
