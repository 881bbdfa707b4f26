#include "features/spilling/survey.hpp"

#include "heap/walks.hpp"

namespace snug::spilling {
namespace {

template <typename Visit>
void for_each_moving_arena(Heap& heap, const Visit& visit) {
  heap.arenas.for_each([&](Arena& arena) {
    if (arena.usage.spill != Spill::never && !arena.asleep())
      visit(arena, *arena.strategy->paged());
  });
}

}  // namespace

Survey::Survey(Heap& heap, const Uses& uses, const Uses::Named& named, bool debug) {
  std::vector<Span> freed = uses.just_freed();
  freed.insert(freed.end(), named.freed.begin(), named.freed.end());
  find_kept(heap, freed);
  for_each_moving_arena(heap, [&](Arena& /*arena*/, Paged& paged) { add_holes(paged.space()); });
  std::ranges::sort(holes_, {}, &Span::address);
  std::size_t count = 0;
  for (const Span hole : holes_) {
    if (count == 0 || holes_[count - 1].end() != hole.address) holes_[count++] = {hole.address, 0};
    holes_[count - 1].size += hole.size;
  }
  holes_.resize(count);
  for_each_moving_arena(heap, [&](Arena& arena, Paged& /*paged*/) { add_tiles(arena, debug); });
  std::ranges::sort(tiles_, {}, &Span::address);
  rate_holes(free_kept_for(heap.stats.held.all.current()));
  rate_buffers(uses);
  want(named);
}

template <typename Visit>
void Survey::for_each_tile(Span span, const Visit& visit) {
  auto tile = std::ranges::upper_bound(tiles_, span.address, {}, &Span::end);
  for (; tile != tiles_.end() && tile->address < span.end(); ++tile) visit(*tile);
}

void Survey::find_kept(Heap& heap, const std::vector<Span>& freed) {
  const auto add = [&](const Page& /*page*/, Address view) { needed_views_.push_back(view); };
  for_each_active(heap, [&](const Block& block) {
    if (block.loan && !planted("move_forgets_the_loans"))
      block.arena->strategy->paged()->for_each_page_under({block.address, block.size}, add);
  });
  for_each_moving_arena(heap, [&](const Arena& arena, const Paged& paged) {
    for (const Span& span : freed) {
      paged.for_each_page_under(span, [&](const Page& page, Address view) {
        add(page, view);
        kept_pages_.push_back(page.address);
      });
    }
    if (!arena.usage.pinned()) return;
    for (const Alias& alias : paged.aliases().all()) paged.for_each_page_under(alias, add);
  });
  std::ranges::sort(needed_views_);
  std::ranges::sort(kept_pages_);
}

void Survey::add_holes(const FreeSpace& space) {
  for (TimelineId timeline = 0; timeline < space.timeline_count(); ++timeline) {
    for (const Zone zone : zones) {
      space.index(timeline, zone).for_each_downwards(least_hole, [&](const Block* hole) {
        holes_.push_back({hole->address, hole->size});
        return true;
      });
    }
  }
}

bool Survey::is_free(Span span) const {
  const auto hole = std::ranges::upper_bound(holes_, span.address, {}, &Span::end);
  return hole != holes_.end() && hole->contains(span);
}

void Survey::add_tiles(Arena& arena, bool debug) {
  Paged& paged = *arena.strategy->paged();
  const auto starts_range = [&](Address address) {
    return std::ranges::count(paged.space().ranges(), address, &Range::address) > 0;
  };
  const auto in_use = [&](const Page::View& view) { return is_needed(view.address); };
  // One graph may leave results for another in memory that is free.
  const bool has_results = arena.usage.pinned() && !planted("move_drops_a_graphs_memory");
  bool open = false;  // The last tile may take in more.
  for (const auto& [address, page] : paged.pages().pages()) {
    const bool fixed = (page.pins > 0 && !planted("shared_page_moves")) || page.exposed;
    const bool keeps_all = debug || has_results || std::ranges::binary_search(kept_pages_, address);
    const bool unused = is_free(page) && !arena.usage.pinned();
    const bool free = unused && !keeps_all;
    const bool joinable =
        !fixed && !unused && page.zone == Zone::large && std::ranges::none_of(page.views, in_use);
    if (std::exchange(open, joinable) && joinable && tiles_.back().end() == address &&
        tiles_.back().location == page.location &&
        tiles_.back().size + page.size <= tuning::largest_page && !starts_range(address)) {
      tiles_.back().size += page.size;
      tiles_.back().joins = true;
      tiles_.back().keeps_all |= keeps_all;
    } else if (!fixed) {
      tiles_.push_back({page, &arena, page.location, false, keeps_all, free, unused && !debug});
    }
  }
}

// An arena hands out its smallest hole first, from the lower end. Only the first `soon` bytes of
// that order are likely to be used before the next move.
void Survey::rate_holes(std::size_t soon) {
  std::vector<Span> holes = holes_;
  std::ranges::sort(holes, {}, [](const Span& hole) { return std::pair(hole.size, hole.address); });
  std::map<const Arena*, std::size_t> depths;
  for (const Span& hole : holes) {
    for_each_tile(hole, [&](Tile& tile) {
      const std::size_t free =
          std::min(tile.end(), hole.end()) - std::max(tile.address, hole.address);
      if (tile.location != Location::device || free <= mib) return;
      std::size_t& depth = depths[tile.arena];
      tile.rest =
          std::min(tile.rest, depth < soon ? 1 + (depth / taken_per_launch) : long_rest + depth);
      depth += free;
    });
  }
}

void Survey::rate_buffers(const Uses& uses) {
  const auto rate = [&](Tile& tile, Time rest) {
    tile.rest = std::min(tile.rest,
                         tile.arena->usage.spill == Spill::first ? rest_of_the_first + rest : rest);
  };
  for (const auto& [address, buffer] : uses.buffers()) {
    const Time rest = uses.rest_of(buffer);
    for_each_home(*buffer.block,
                  [&](Span home) { for_each_tile(home, [&](Tile& tile) { rate(tile, rest); }); });
  }
  for (Tile& tile : tiles_) {
    if (!tile.arena->usage.pinned()) continue;
    rate(tile, uses.rest_of(*tile.arena));
  }
}

void Survey::want(const Uses::Named& named) {
  std::size_t order = 0;
  const auto add = [&](Tile& tile) {
    if (tile.wanted == 0) tile.wanted = ++order;
  };
  for (const Uses::Buffer* buffer : named.buffers) {
    for_each_home(*buffer->block, [&](Span home) { for_each_tile(home, add); });
  }
  for (Tile& tile : tiles_) {
    if (std::ranges::count(named.graph_pools, tile.arena) > 0) add(tile);
  }
}

Move Survey::prepare(const Tile& tile) const {
  Paged& paged = *tile.arena->strategy->paged();
  if (tile.joins) paged.remove_views(tile);
  Move move{tile, &paged.pages(), {}};
  Address from = tile.address;
  auto hole = std::ranges::upper_bound(holes_, from, {}, &Span::end);
  for (; !tile.keeps_all && hole != holes_.end() && hole->address < tile.end(); ++hole) {
    if (hole->address > from) move.contents.push_back({from, hole->address - from});
    from = hole->end() + (planted("move_drops_live_bytes") ? min_alignment : 0);
  }
  if (from < tile.end()) move.contents.push_back({from, tile.end() - from});
  return move;
}

}  // namespace snug::spilling
