#include "placement/paged/unused_pages.hpp"

namespace snug {

// Requests take the smallest block that fits, from its lower end. So the pages that they are least
// likely to have used are at the top of the largest runs.
bool UnusedPages::choose(const Look& look) {
  chosen_.clear();
  std::map<Address, Moment> free_since;
  for (const Zone zone : zones) {
    const bool both_ends = descents_[zone] != space_.descents()[zone];
    std::size_t surplus = 0;
    std::vector<std::pair<Span, Block*>> old;  // The likeliest to have been used first.
    for (const Run& run : runs_in(zone)) {
      const SpanSet used = used_parts_of(run, look.swing[zone], look.last_tick, both_ends);
      pages_.for_each(run, [&](const Page& page) {
        if (!run.contains(page)) return;
        const auto known = free_since_.find(page.address);
        const bool is_fresh =
            known == free_since_.end() || used.overlaps(page) || look.just_freed.overlaps(page);
        const Moment since = is_fresh ? look.now : known->second;
        free_since.emplace(page.address, since);
        surplus += page.size;
        if (since <= look.period_start) old.emplace_back(page, run.first);
      });
    }
    surplus = minus_or_zero(surplus, look.needed[zone]);
    for (; !old.empty() && old.back().first.size <= surplus; old.pop_back()) {
      surplus -= old.back().first.size;
      chosen_.emplace(old.back().first.address, old.back().second);
    }
  }
  free_since_ = std::move(free_since);
  descents_ = space_.descents();
  return !chosen_.empty();
}

// A block that a free has merged with since the last look has served requests, from its lower end.
// If any block has been placed from the top down meanwhile, it may have been the upper end.
SpanSet UnusedPages::used_parts_of(const Run& run, std::size_t most, Tick last_tick,
                                   bool both_ends) {
  std::vector<Span> parts;
  for (const Block* block = run.first; block != nullptr && block->address < run.end();
       block = block->after) {
    const std::size_t size = std::min(most, block->size - block->clean);
    if (block->tick <= last_tick || size == 0) continue;
    parts.push_back({block->address, size});
    if (both_ends) parts.push_back({block->end() - block->clean - size, size});
  }
  return SpanSet(std::move(parts));
}

// The smallest first.
std::vector<UnusedPages::Run> UnusedPages::runs_in(Zone zone) const {
  const auto is_free = [](const Block* block) {
    return block != nullptr && block->state == BlockState::free;
  };
  std::vector<Run> runs;
  for (TimelineId timeline = 0; timeline < space_.timeline_count(); ++timeline) {
    space_.index(timeline, zone).for_each_downwards(min_alignment, [&](Block* first) {
      if (is_free(first->before)) return true;
      Run run{{first->address, 0}, first};
      for (const Block* block = first; is_free(block); block = block->after)
        run.size += block->size;
      if (run.size >= shared_.granularity()) runs.push_back(run);
      return true;
    });
  }
  std::ranges::sort(runs, {}, [](const Run& run) { return std::pair(run.size, run.address); });
  return runs;
}

// From the top down, so that the first block of a run stays valid.
void UnusedPages::set_aside(const Look& look) {
  StreamOrder& order = shared_.order;
  std::optional<Mark> mark;
  for (const auto& [address, run] : chosen_) {
    const Page& page = pages_.at(address);
    Block* first = run;
    while (first->end() <= address) first = first->after;
    bool is_stuck = false;
    bool is_covered = true;
    for (const Block* block = first; block != nullptr && block->address < page.end();
         block = block->after) {
      if (block->timeline == idle_timeline || (mark && block->timeline == mark->timeline)) continue;
      is_stuck |= block->end() - block->clean > address && keeps_getting_marks(*block, look);
      is_covered &= order.streams.on_own_device(block->timeline);
    }
    if (!is_stuck || !is_covered) continue;
    // Each counts its bytes, or a miss might think the event not worth recording.
    mark = order.mark_remote(StreamName::all_of(order.streams.device()), page.size);
    space_.give(space_.cut(first, address, page.size), *mark);
  }
}

// The event of a stream that is not attached was recorded at the free, and so does not cover a
// launch that came just after.
bool UnusedPages::keeps_getting_marks(const Block& block, const Look& look) const {
  const StreamOrder& order = shared_.order;
  return block.tick > look.last_tick &&
         !(order.streams[block.timeline].attached && order.passed(block.mark()));
}

}  // namespace snug
