#pragma once

#include "placement/paged/grower.hpp"
#include "placement/paged/perch_watch.hpp"

namespace snug {

// Decides which blocks go to the annex, to keep them off far larger ones that they would outlive.
class Annex {
 public:
  Annex(const Shared& shared, FreeSpace& space, BestFit& fit, Grower& grower)
      : shared_(shared), space_(space), fit_(fit), grower_(grower) {}

  // Returns the perch of a spot that needs growth, if any, and may move the spot to the annex.
  const Block* keep_off_perch(const Need& need, Spot& spot) {
    if (spot.lacking_bytes == 0) return nullptr;
    const PageSizes& sizes = grower_.sizes();
    const Block* perch = perch_of(need, spot.first, sizes.loading());
    if (perch != nullptr && !watch_.has_lasted(*perch) &&
        (!watch_.blocks_die_young(now()) || sizes.loading(tuning::growths_to_reopen_annex))) {
      spot = spot_in_annex(std::move(spot), need, shared_.granularity());
    }
    return perch;
  }

  // Whether a loan would take the pages of the very holes that the annex is there to keep whole.
  bool needs_the_holes(const Block* perch) {
    return perch != nullptr && watch_.blocks_outlive_perches(now());
  }

  Block* place(const Need& need, Block* first, Address address, const Block* perch) {
    Block* block = space_.cut(first, address, need.size);
    const Block* below = block->before;
    while (below != nullptr && below->state == BlockState::free) below = below->before;
    if (is_wide_gap(below, 0)) space_.note_descent(*block);
    if (perch != nullptr) watch_.watch(*block, *perch, now());
    return block;
  }

  // For a need that only the frontier holds. Growing the annex while the frontier lies free is
  // worth it if the block would split the frontier for good. Otherwise the guard is lifted.
  Block* spare_frontier(const Need& need, Block* frontier) {
    const Block* perch = perch_of(need, frontier);
    const Spot there{.first = frontier, .address = align_up(frontier->address, need.alignment)};
    Spot spot = spot_in_annex(there, need, shared_.granularity());
    const std::size_t size = shared_.usage.held() + spot.lacking_bytes;
    const bool fits = size <= shared_.budget.ceiling(spot.lacking_bytes);
    const bool pays = watch_.blocks_outlive_perches(now()) ||
                      size <= shared_.budget.peak_with(need) + tuning::least_slack;
    if (spot.lacking_bytes > 0 && fits && pays) {
      spot.first = grower_.grow(need, spot, spot.lacking_bytes, /*ahead=*/true);
    } else if (spot.lacking_bytes > 0 || spot.first == frontier) {
      fit_.guards_frontier = false;
      if (fit_.cuts_both_ends) return fit_.take(need);
      spot = there;
    }
    return place(need, spot.first, spot.address, perch);
  }

 private:
  [[nodiscard]] Tick now() const { return shared_.order.now(); }

  const Shared& shared_;
  FreeSpace& space_;
  BestFit& fit_;
  Grower& grower_;
  PerchWatch watch_;
};

}  // namespace snug
