#pragma once

#include "features/spilling/spilling.hpp"

namespace snug {

// What the driver hooks hold around a launch.
class HookedLaunch {
 public:
  HookedLaunch(spilling::Spilling& spilling, const Launch& launch) : quick_(spilling) {
    if (quick_.holds()) return;
    pass_.emplace(spilling);
    if (spilling.count_launch()) pass_->announce(launch);
  }

 private:
  spilling::Spilling::QuickPass quick_;
  std::optional<spilling::Spilling::Pass> pass_;
};

}  // namespace snug
