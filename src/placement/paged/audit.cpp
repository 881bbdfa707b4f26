#include "placement/paged/paged.hpp"

#include <set>

namespace snug {
namespace {

// Bytes by block state, as found by walking the ranges.
using Totals = std::map<BlockState, std::size_t>;

void verify_backing(const Block& block, const PageStore& pages) {
  if (block.state == BlockState::gap) {
    const auto next = pages.pages().lower_bound(block.address);
    SNUG_CHECK(next == pages.pages().end() || next->first >= block.end());
    return;
  }
  Address reached = pages.at(block.address).address;
  pages.for_each({block.address, block.size}, [&](const Page& page) {
    SNUG_CHECK(page.address == reached && page.zone == block.zone);
    reached = page.end();
  });
  SNUG_CHECK(reached >= block.end());
}

std::set<const Block*> indexed_blocks(const FreeSpace& space) {
  std::set<const Block*> found;
  for (TimelineId timeline = 0; timeline < space.timeline_count(); ++timeline) {
    for (const Zone zone : zones) {
      space.index(timeline, zone).for_each(0, [&](const Block* block) {
        SNUG_CHECK(block->timeline == timeline && block->zone == zone);
        SNUG_CHECK(block->clean <= block->size && !block->descends);
        SNUG_CHECK(timeline != idle_timeline || (block->tick == 0 && block->clean == block->size));
        SNUG_CHECK(found.insert(block).second);
        return true;
      });
    }
  }
  return found;
}

Totals verify_ranges(const FreeSpace& space, const PageStore& pages) {
  Totals totals;
  std::set<const Block*> indexed = indexed_blocks(space);
  std::size_t gaps = 0;
  for (const Range& range : space.ranges()) {
    Address reached = range.address;
    const Block* before = nullptr;
    for (const Block* block = range.first; block != nullptr; block = block->after) {
      SNUG_CHECK(block->address == reached && block->before == before);
      SNUG_CHECK(block->size > 0 && block->size % min_alignment == 0);
      SNUG_CHECK(indexed.erase(block) == (block->state == BlockState::free ? 1 : 0));
      if (block->state == BlockState::gap) {
        SNUG_CHECK(space.gaps(block->zone).at(block->address) == block);
        ++gaps;
      }
      if (block->state == BlockState::gap || block->state == BlockState::free) {
        SNUG_CHECK(before == nullptr || before->state != block->state ||
                   before->timeline != block->timeline || before->clean > 0);
      }
      verify_backing(*block, pages);
      totals[block->state] += block->size;
      reached = block->end();
      before = block;
    }
    SNUG_CHECK(reached == range.end());
  }
  SNUG_CHECK(indexed.empty());
  SNUG_CHECK(gaps == space.gaps(Zone::small).size() + space.gaps(Zone::large).size());
  return totals;
}

// Returns how many loans are out.
std::size_t verify_aliases(const Aliases& aliases, const PageStore& pages) {
  std::size_t mappings = 0;
  std::size_t loans = 0;
  for (const Alias& alias : aliases.all()) {
    std::set<Address> shown;
    for (const Alias::View& view : alias.views) {
      const Page& page = pages.pages().at(view.home);
      SNUG_CHECK(alias.contains(view) && page.size == view.size);
      SNUG_CHECK(std::ranges::count(page.views, view.address, &Page::View::address) == 1);
      SNUG_CHECK(shown.insert(view.home).second);
    }
    mappings += alias.views.size();
    loans += alias.loans;
  }
  SNUG_CHECK(mappings == aliases.mappings());
  return loans;
}

}  // namespace

Audit audit(const FreeSpace& space, const PageStore& pages, const Aliases& aliases) {
  Totals totals = verify_ranges(space, pages);
  Audit found{
      .active = totals[BlockState::live] + totals[BlockState::pending] + totals[BlockState::lent],
      .loans = verify_aliases(aliases, pages)};
  const auto count = [&](const Page& page) {
    if (page.location == Location::device) found.add_piece(page.zone, page.size);
    if (page.location == Location::host) found.spilled += page.size;
  };
  std::ranges::for_each(pages.discarded(), count);
  std::size_t backed = 0;
  for (const auto& [address, page] : pages.pages()) {
    backed += page.size;
    count(page);
  }
  SNUG_CHECK(backed == found.active + totals[BlockState::free]);
  return found;
}

}  // namespace snug
