#pragma once

#include "placement/paged/aliases.hpp"

namespace snug {

// Decides when the free space is stream-affine: while the host is far ahead of several streams.
class StreamAffinity {
 public:
  StreamAffinity(const Shared& shared, FreeSpace& space, const Aliases& aliases)
      : shared_(shared), space_(space), aliases_(aliases) {}

  // It begins if the heap outgrows its budget because of other streams' work.
  void note_growth(const Need& need, std::size_t growth) {
    const std::size_t peak = shared_.budget.peak_with(need);
    const std::size_t slack = tuning::slack_for(peak);
    if (shared_.usage.pinned() || shared_.usage.held() + growth <= peak + slack) return;
    if (space_.busy_bytes_except(need.timeline) > tuning::busy_slacks * slack) {
      space_.stream_affine = true;
    }
  }

  // On a miss: whether the need's stream is still to keep to its own blocks.
  bool lasts(const Need& need) {
    if (!space_.keeps_to_own(need)) return false;
    const Usage& usage = shared_.usage;
    const bool calm =
        usage.active == usage.allocated && space_.busy_bytes_except(need.timeline) == 0;
    calm_misses_ = calm ? calm_misses_ + 1 : 0;
    if (calm_misses_ < tuning::calm_misses && !usage.pinned()) return true;
    calm_misses_ = 0;
    return space_.stream_affine = false;
  }

  // While the device is far behind, the host's time costs the job nothing.
  [[nodiscard]] bool host_has_time(const Need& need) const {
    // Aliases that are busy cannot make way for new ones.
    if (!space_.keeps_to_own(need) || aliases_.all().size() >= 2 * tuning::most_aliases)
      return false;
    return shared_.usage.awaited >= tuning::least_backlog ||
           space_.busy_bytes_except(need.timeline) >= tuning::plenty_queued;
  }

 private:
  const Shared& shared_;
  FreeSpace& space_;
  const Aliases& aliases_;
  std::size_t calm_misses_ = 0;  // In a row, with no memory waiting for another stream.
};

}  // namespace snug
