#include "placement/paged/idle_pages.hpp"

#include "placement/paged/holes.hpp"

namespace snug {
namespace {

// A block loses `examined` when it leaves its index, which it does before any change.
bool has_changed(const std::pair<const Address, Block*>& entry) {
  const Block& hole = *entry.second;
  return !hole.examined || hole.address != entry.first;
}

}  // namespace

IdlePages::Found IdlePages::find(Span keep, std::size_t wanted) {
  look_at_new_holes();
  Found found;
  std::size_t bytes = 0;
  for (auto it = holes_.begin(); it != holes_.end() && bytes < wanted;) {
    if (has_changed(*it)) {
      it = holes_.erase(it);
      continue;
    }
    Block* hole = (it++)->second;
    const Span span{hole->address, hole->size};
    for (Address top = span.end(); top > span.address && bytes < wanted;) {
      const Page& page = pages_.at(top - 1);
      top = page.address;
      if (!span.contains(page) || keep.overlaps(page)) continue;
      found.pages.push_back(page);
      found.holes.push_back(hole);
      bytes += page.size;
    }
  }
  return found;
}

void IdlePages::look_at_new_holes() {
  std::vector<Block*> fresh;
  for (const Zone zone : zones) {
    space_.index(idle_timeline, zone).for_each_unexamined(granularity_, [&](Block* hole) {
      fresh.push_back(hole);
    });
  }
  for (Block* hole : fresh) {
    const std::optional<Parts> parts = parts_of({hole->address, hole->size}, pages_);
    if (parts && parts->whole.size > 0) {
      holes_[hole->address] = hole;
    } else {
      holes_.erase(hole->address);
    }
  }
  // Only now, so that a failure above leaves them all to be looked at again.
  for (Block* hole : fresh) hole->examined = true;

  if (holes_.size() <= prune_at_) return;
  std::erase_if(holes_, has_changed);
  prune_at_ = (2 * holes_.size()) + tuning::blocks_looked_at;
}

}  // namespace snug
