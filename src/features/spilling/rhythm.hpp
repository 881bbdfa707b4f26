#pragma once

#include "features/spilling/tuning.hpp"

namespace snug::spilling {

// The last time that a job went from one loop to another, as from one model to the next.
struct Turn {
  // A buffer that was in a loop is used after a far longer pause.
  void note_return(Time now, Time pause) {
    const Time since = now - began;
    if (since < pause / 2) {
      round = std::max(round, pause);
    } else if (pause >= round / 2 || since > round) {
      *this = {now, pause};
    }
  }

  Time began = 0;
  Time round = 0;  // The loops that had stopped by then resume so long after they did.
};

// The pauses between one buffer's uses, and what they say of its next use.
class Rhythm {
 public:
  explicit Rhythm(Time born) : last_(born) {}

  void note_use(Time now, Turn& turn) {
    const Time pause = now - std::exchange(last_, now);
    if (!std::exchange(used_, true) || pause == 0) return;
    if (is_steady() && pause > 2 * last_pause()) turn.note_return(now, pause);
    // A run of like pauses takes two places, so that it pushes out no rarer ones.
    if (!(is_steady() && alike(pause, pauses_[0]))) std::ranges::rotate(pauses_, pauses_.end() - 1);
    pauses_[0] = static_cast<std::uint32_t>(std::min<Time>(pause, ~std::uint32_t{0}));
  }

  [[nodiscard]] Time last_pause() const { return pauses_[0]; }
  // Whether it is in a loop.
  [[nodiscard]] bool is_steady() const { return pauses_[1] != 0 && alike(pauses_[0], pauses_[1]); }

  // In launches from now. With no rhythm to go by, it rests for as long again as it has. That is
  // the order of a backward pass.
  [[nodiscard]] Time rest(Time now, const Turn& turn) const {
    const Time age = now - last_;
    Time pause = expected_pause();
    if (is_steady() && last_ < turn.began) pause = std::max(pause, turn.round);
    if (is_overdue(pause, age)) pause = least_pause_beyond(age);
    return 1 + (pause == 0 ? age : minus_or_zero(pause, age));
  }

 private:
  static bool is_overdue(Time pause, Time age) {
    return pause == 0 || age > pause + (pause / 4) + 1;
  }
  static bool alike(Time a, Time b) { return !is_overdue(std::min(a, b), std::max(a, b)); }

  // The one that followed when the last two pauses last came, or else the last alone.
  [[nodiscard]] Time expected_pause() const {
    if (pauses_[1] == 0 || is_steady()) return pauses_[0];
    Time expected = 0;
    for (std::size_t i = 2; i + 1 < pauses_.size(); ++i) {
      if (!alike(pauses_[i], pauses_[0])) continue;
      if (alike(pauses_[i + 1], pauses_[1])) return pauses_[i - 1];
      if (expected == 0) expected = pauses_[i - 1];
    }
    return expected;
  }

  // Zero if it has never rested that long.
  [[nodiscard]] Time least_pause_beyond(Time age) const {
    Time least = 0;
    for (const Time pause : pauses_) {
      if (!is_overdue(pause, age) && (least == 0 || pause < least)) least = pause;
    }
    return least;
  }

  Time last_;
  std::array<std::uint32_t, 16> pauses_{};  // Newest first, and zero for none.
  bool used_ = false;
};

}  // namespace snug::spilling
