#include "placement/paged/best_fit.hpp"

#include "placement/paged/perch_watch.hpp"
#include "placement/paged/spots.hpp"

namespace snug {

// The best fit among the blocks that are larger than `best`, or that have the other owner.
Block* BestFit::next_fit(const Need& need, const Block& best, bool may_be_frontier) const {
  Block* found = nullptr;
  for (const TimelineId owner : {need.timeline, idle_timeline}) {
    const std::size_t size =
        owner == best.timeline ? best.size + min_alignment : need.padded_size();
    Block* block = space_.index(owner, need.zone).find(size);
    if (block != nullptr && (may_be_frontier || !is_gap(block->after)) &&
        (found == nullptr || block->size < found->size)) {
      found = block;
    }
    if (space_.keeps_to_own(need)) break;
  }
  return found;
}

// A frontier is cut last, except that a large block leaves the open end of the annex to smaller
// ones.
Block* BestFit::take_with_care(const Need& need, Block* best) {
  const auto ends_annex = [](const Block* block) { return is_wide_gap(block->before, 0); };
  const auto is_guarded = [&](const Block* block) {
    return guards_frontier && need.timeline != idle_timeline && is_gap(block->after) &&
           perch_of(need, block) != nullptr;
  };
  const bool large = need.size >= tuning::medium_size;
  if (is_gap(best->after)) {
    Block* inner = next_fit(need, *best, /*may_be_frontier=*/false);
    if (inner != nullptr && !(large && ends_annex(inner))) {
      best = inner;
    } else if (is_guarded(best)) {
      return nullptr;
    }
  } else if (large && ends_annex(best)) {
    Block* other = next_fit(need, *best, /*may_be_frontier=*/true);
    if (other != nullptr && !is_guarded(other)) best = other;
  }
  const Block* perch = cuts_both_ends && !large ? perch_of(need, best) : nullptr;
  const bool avoids_perch = perch != nullptr && perch == best->before && best->size >= perch->size;
  // What is left of a block must stay next to the gap that the annex grows into, or next to the
  // oldest of a queue, which is freed next.
  const bool from_top =
      ends_annex(best) || avoids_perch || (descends(best->before) && !is_gap(best->after));
  Block* block = space_.cut(best,
                            from_top ? align_down(best->end() - need.size, need.alignment)
                                     : align_up(best->address, need.alignment),
                            need.size);
  if (from_top) space_.note_descent(*block);
  return block;
}

bool BestFit::is_regrowth(const Need& need, Tick now) const {
  bool found = false;
  std::size_t left = tuning::blocks_looked_at;
  const std::size_t least = need.size - (need.size / tuning::regrowth_step_share);
  space_.index(need.timeline, need.zone).for_each_downwards(least, [&](const Block* block) {
    found = now - block->tick < tuning::regrowth_frees;
    return !found && --left > 0;
  });
  return found;
}

Block* BestFit::search(const Need& need, std::size_t tries) {
  Block* found = nullptr;
  for (const TimelineId timeline : {need.timeline, idle_timeline}) {
    std::size_t left = tries;
    space_.index(timeline, need.zone).for_each(need.size, [&](Block* block) {
      if (align_up(block->address, need.alignment) + need.size <= block->end()) found = block;
      return found == nullptr && --left > 0;
    });
    if (found != nullptr)
      return space_.cut(found, align_up(found->address, need.alignment), need.size);
  }
  return nullptr;
}

}  // namespace snug
