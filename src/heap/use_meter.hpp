#pragma once

#include "heap/arena.hpp"

namespace snug {

// Tells each arena's RecentUse of its peaks, at no cost to the fast path. That path serves the main
// arena alone, so the main arena's peaks are those of the heap's statistics, less the pools' share.
// Each change to that share must therefore go through `count`.
class UseMeter {
 public:
  UseMeter(Stats& stats, Arena& main) : allocated_(stats.allocated), main_(main) {}

  // Runs `change`, which adds buffers of the arena to the statistics or removes them.
  template <typename Step>
  void count(Arena& arena, const Step& change) {
    if (&arena == &main_) return change();
    PerZone<std::size_t> in_main;
    for (const Zone zone : zones) in_main[zone] = read(main_, zone);
    change();
    for (const Zone zone : zones) {
      const std::size_t pooled = allocated_.by_zone[zone].current() - in_main[zone];
      std::size_t& own = arena.counted[zone];
      const std::size_t before = own;
      own += pooled - std::exchange(pooled_[zone], pooled);
      arena.recent_use[zone].note({std::max(before, own), allocated_.take_recent(zone).has_risen});
    }
  }

  // Brings the arena's RecentUse up to date, and returns its allocated bytes.
  std::size_t read(Arena& arena, Zone zone) {
    if (&arena != &main_) return arena.counted[zone];
    const Counter::Recent recent = allocated_.take_recent(zone);
    main_.recent_use[zone].note({recent.peak - pooled_[zone], recent.has_risen});
    return allocated_.by_zone[zone].current() - pooled_[zone];
  }

 private:
  ZonedCounter& allocated_;
  Arena& main_;
  PerZone<std::size_t> pooled_;
};

}  // namespace snug
