#include "placement/paged/releaser.hpp"

#include "placement/paged/holes.hpp"

namespace snug {

bool Releaser::trade(const Spot& spot, const Need& need, const Bounds& bounds, Effort effort) {
  const std::size_t size = shared_.usage.held() + spot.lacking_bytes;
  if (size <= bounds.soft) return false;
  const bool forced = effort >= Effort::tight || must_trade(spot.lacking_bytes);
  if (!forced && !allowance_.covers(tuning::cost_of_trading, size - bounds.soft)) return false;
  const auto idle = find_idle({spot.address, need.size}, size - bounds.soft);
  if (idle.pages.empty() || total_size(idle.pages) < minus_or_zero(size, bounds.hard)) return false;
  if (!forced) allowance_.spend(Allowance::times(tuning::cost_of_trading, idle.pages.size()));
  release_pages(idle);
  return true;
}

bool Releaser::must_trade(std::size_t growth) {
  return shared_.memory.traits().pages_are_cheap ||
         shared_.usage.held() + growth > shared_.budget.ceiling(growth);
}

bool Releaser::would_trade(const Need& need) {
  return must_trade(need.size) || allowance_.covers(tuning::cost_of_trading, need.size);
}

IdlePages::Found Releaser::find_idle(Span keep, std::size_t wanted) {
  if (shared_.usage.pinned()) return {};
  const StreamOrder& order = shared_.order;
  for (TimelineId timeline = idle_timeline + 1; timeline < order.timeline_count(); ++timeline) {
    space_.make_idle(timeline,
                     planted("busy_page_released") ? order.now() : order.passed_up_to(timeline));
  }
  return idle_.find(keep, wanted);
}

void Releaser::release_pages(const IdlePages::Found& idle) {
  pages_.reserve_discards(idle.pages.size());
  aliases_.remove_views(idle.pages);
  for (std::size_t i = 0; i < idle.pages.size(); ++i) {
    space_.unback(idle.holes[i], idle.pages[i].address, idle.pages[i].size);
    pages_.discard(idle.pages[i].address);
  }
  pages_.sweep();
}

void Releaser::release(std::size_t keep, Release how) {
  const std::size_t page = shared_.granularity();
  const bool hopeless = minus_or_zero(shared_.usage.cached(), keep) > tuning::stranded_pages * page;
  pages_.sweep();
  if (shared_.usage.cached() <= keep) return;
  const auto idle = find_idle({}, shared_.usage.cached() - keep);
  if (total_size(idle.pages) <= (how == Release::surplus && hopeless ? page : 0)) return;
  release_pages(idle);
  start_afresh();
}

// Of the largest holes that are not idle. The lowest page of each stays with its stream.
std::vector<std::pair<Block*, Span>> Releaser::upper_pages(std::size_t wanted) const {
  const StreamOrder& order = shared_.order;
  std::vector<std::pair<Block*, Span>> chosen;
  const auto choose = [&](Block* hole) {
    if (wanted == 0) return false;
    const std::optional<Parts> parts = parts_of({hole->address, hole->size}, pages_);
    if (!parts || parts->whole.size == 0) return true;
    const Span whole = parts->whole;
    const Address from = std::max(pages_.at(whole.address).end(),
                                  pages_.at(whole.end() - std::min(wanted, whole.size)).address);
    if (from < whole.end()) chosen.emplace_back(hole, Span{from, whole.end() - from});
    wanted = minus_or_zero(wanted, whole.end() - from);
    return true;
  };
  for (TimelineId timeline = idle_timeline + 1; timeline < order.timeline_count(); ++timeline) {
    if (!order.streams[timeline].timeline || !order.streams.on_own_device(timeline)) continue;
    for (const Zone zone : zones)
      space_.index(timeline, zone).for_each_downwards(shared_.granularity(), choose);
  }
  return chosen;
}

// They get a mark for all the device's work so far.
void Releaser::set_aside(std::size_t wanted) {
  StreamOrder& order = shared_.order;
  const std::vector<std::pair<Block*, Span>> chosen = upper_pages(wanted);
  if (chosen.empty()) return;
  std::size_t bytes = 0;
  for (const auto& [hole, span] : chosen) bytes += span.size;
  const Mark mark = order.mark_remote(StreamName::all_of(order.streams.device()), bytes);
  // A block that is given may merge with the others, so all are cut first.
  std::vector<Block*> cut;
  cut.reserve(chosen.size());
  const auto give_all = [&] {
    for (Block* block : cut) space_.give(block, mark);
  };
  undo_on_failure(
      [&] {
        for (const auto& [hole, span] : chosen)
          cut.push_back(space_.cut(hole, span.address, span.size));
      },
      give_all);
  give_all();
}

void Releaser::release_sparing(std::size_t wanted, const SpanSet& spared) {
  release_idle_if([&](const Page& page) {
    if (wanted == 0 || spared.overlaps(page)) return false;
    wanted = minus_or_zero(wanted, page.location == Location::device ? page.size : 0);
    return true;
  });
  start_afresh();
}

void Releaser::start_afresh() {
  allowance_.note_release();
  space_.stream_affine = false;
}

void Releaser::release_idle_if(const std::function<bool(const Page&)>& chosen) {
  pages_.sweep();
  const IdlePages::Found idle = find_idle({}, unlimited);
  IdlePages::Found going;
  for (std::size_t i = 0; i < idle.pages.size(); ++i) {
    if (!chosen(pages_.at(idle.pages[i].address))) continue;
    going.pages.push_back(idle.pages[i]);
    going.holes.push_back(idle.holes[i]);
  }
  release_pages(going);
}

void Releaser::release_unused_in_sleep() {
  if (shared_.usage.pinned()) return;
  for (TimelineId timeline = idle_timeline + 1; timeline < space_.timeline_count(); ++timeline) {
    space_.make_idle(timeline, 0);  // Blocks may have come back with marks that were covered.
    space_.make_idle(timeline, shared_.order.now());
  }
  release_pages(idle_.find({}, unlimited));
}

void Releaser::release_addresses() {
  pages_.sweep();  // A discarded page may still be mapped in a range that looks empty.
  aliases_.remove_idle();
  for (const Range& range : std::vector(space_.ranges())) {
    if (!range.empty()) continue;
    shared_.memory->unreserve(range.address, range.size);
    space_.remove_range(range);
  }
}

void Releaser::release_everything() {
  aliases_.clear();
  pages_.clear();
  for (; !space_.ranges().empty(); space_.abandon_last_range()) {
    shared_.memory->unreserve(space_.ranges().back().address, space_.ranges().back().size);
  }
}

}  // namespace snug
