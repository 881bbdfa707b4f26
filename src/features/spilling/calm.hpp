#pragma once

#include "features/spilling/tuning.hpp"

namespace snug::spilling {

// Tells a job that fits the device again from one that is only between two peaks.
class Calm {
 public:
  // `launches` counts all of them, whether or not anybody was looking.
  void note_start(Time launches, std::size_t buffers) {
    const Time since = launches - crowded_at_;
    const Time usual = std::max<Time>(least_calm, buffers);
    const Time longest = calms_of_a_relapse * usual;
    const bool relapse = needed_ != 0 && since < longest;
    // With a longer wait, a job whose peaks are rare would never be found calm again.
    needed_ = std::clamp(relapse ? 2 * since : 0, usual, longest);
    crowded_at_ = launches;
  }
  void note_crowding(Time launches) { crowded_at_ = launches; }
  // Coming back did not work, although it should have.
  void note_failure(Time launches) {
    crowded_at_ = launches;
    needed_ *= 2;
  }

  [[nodiscard]] bool has_lasted(Time launches, Time extra = 0) const {
    return launches - crowded_at_ >= needed_ + extra;
  }

 private:
  Time crowded_at_ = 0;
  Time needed_ = 0;
};

}  // namespace snug::spilling
