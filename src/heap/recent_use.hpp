#pragma once

#include <vector>

#include "core/stats.hpp"
#include "placement/look.hpp"

namespace snug {

// What one zone of an arena has been asked for lately, and how much cache that takes.
//
// The peak of allocated bytes says too little, since holes and streams' own blocks make a job hold
// more than that. So the cache counts as needed in the proportion in which demand still comes near
// the peak that made the zone grow. A job that repeats reaches that peak, and needs it all.
class RecentUse {
 public:
  void note(Counter::Recent recent) { recent_.merge(recent); }

  // Once for each look. `allocated` and `holding` are as of now.
  std::size_t needed_cache(Moment now, Moment period_start, std::size_t allocated, Holding holding);
  // After that, by how much the peak since the look before was above what is allocated.
  [[nodiscard]] std::size_t last_swing() const {
    return minus_or_zero(period_.back().recent.peak, period_.back().allocated);
  }

 private:
  // The time from one look to the next.
  struct Interval {
    Moment end;
    Counter::Recent recent;
    std::size_t allocated = 0;  // At the end.
  };

  void follow(Holding holding, std::size_t floor, std::size_t peak);

  Counter::Recent recent_;
  std::vector<Interval> period_;  // Oldest first.
  Holding holding_;
  std::size_t cause_ = 0;  // The peak that explains what is held.
};

}  // namespace snug
