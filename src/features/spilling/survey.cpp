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

Survey::Survey(Heap& heap, const Uses& uses, const Uses::Named& named, Time round, bool debug) {
  find_needed_views(heap, named);
  for_each_moving_arena(heap, [&](Arena& arena, Paged& /*paged*/) { add_tiles(arena, debug); });
  std::ranges::sort(tiles_, {}, &Span::address);
  const std::size_t soon = batch_for(heap.stats.held.all.current());
  for_each_moving_arena(heap, [&](Arena& arena, Paged& /*paged*/) { add_holes(arena, soon); });
  std::ranges::sort(holes_, {}, &Span::address);
  rate_buffers(uses, round);
  want(heap, named);
}

template <typename Visit>
void Survey::for_each_tile(Span span, const Visit& visit) {
  auto tile = std::ranges::upper_bound(tiles_, span.address, {}, &Span::end);
  for (; tile != tiles_.end() && tile->address < span.end(); ++tile) visit(*tile);
}

void Survey::find_needed_views(Heap& heap, const Uses::Named& named) {
  const auto add = [&](const Page& /*page*/, Address view) { needed_views_.push_back(view); };
  for_each_active(heap, [&](const Block& block) {
    if (block.loan && !planted("move_forgets_the_loans"))
      block.arena->strategy->paged()->for_each_page_under({block.address, block.size}, add);
  });
  for_each_moving_arena(heap, [&](const Arena& arena, const Paged& paged) {
    for (const Span& span : named.freed) paged.for_each_page_under(span, add);
    if (!arena.usage.pinned()) return;
    for (const Alias& alias : paged.aliases().all()) paged.for_each_page_under(alias, add);
  });
  std::ranges::sort(needed_views_);
}

void Survey::add_tiles(Arena& arena, bool debug) {
  Paged& paged = *arena.strategy->paged();
  const auto starts_range = [&](Address address) {
    return std::ranges::count(paged.space().ranges(), address, &Range::address) > 0;
  };
  const auto in_use = [&](const Page::View& view) { return is_needed(view.address); };
  bool open = false;  // The last tile may take in more.
  for (const auto& [address, page] : paged.pages().pages()) {
    const bool fixed = (page.pins > 0 && !planted("shared_page_moves")) || page.exposed;
    const bool joinable =
        !fixed && page.zone == Zone::large && std::ranges::none_of(page.views, in_use);
    if (std::exchange(open, joinable) && joinable && tiles_.back().end() == address &&
        tiles_.back().location == page.location &&
        tiles_.back().size + page.size <= tuning::largest_page && !starts_range(address)) {
      tiles_.back().size += page.size;
      tiles_.back().joins = true;
    } else if (!fixed) {
      // One graph may leave results for another in memory that is free.
      const bool keeps_all =
          debug || (arena.usage.pinned() && !planted("move_drops_a_graphs_memory"));
      tiles_.push_back({page, &arena, page.location, false, keeps_all});
    }
  }
}

// The heap hands out its smallest hole first, from the lower end. Only the first `soon` bytes of
// that order are likely to be used before the next move.
void Survey::add_holes(const Arena& arena, std::size_t soon) {
  const FreeSpace& space = arena.strategy->paged()->space();
  std::vector<Span> holes;
  for (TimelineId timeline = 0; timeline < space.timeline_count(); ++timeline) {
    for (const Zone zone : zones) {
      space.index(timeline, zone).for_each_downwards(least_hole, [&](const Block* hole) {
        holes.push_back({hole->address, hole->size});
        return true;
      });
    }
  }
  std::ranges::sort(holes, {}, [](const Span& hole) { return std::pair(hole.size, hole.address); });
  std::size_t depth = 0;
  for (const Span& hole : holes) {
    for_each_tile(hole, [&](Tile& tile) {
      const std::size_t free =
          std::min(tile.end(), hole.end()) - std::max(tile.address, hole.address);
      if (2 * free < tile.size || tile.keeps_all) return;
      tile.rest =
          std::min(tile.rest, depth < soon ? 1 + (depth / taken_per_launch) : long_rest + depth);
      depth += free;
    });
  }
  holes_.insert(holes_.end(), holes.begin(), holes.end());
}

void Survey::rate_buffers(const Uses& uses, Time round) {
  const auto rate = [&](Tile& tile, Time rest) {
    tile.has_live = true;
    tile.rest = std::min(tile.rest,
                         tile.arena->usage.spill == Spill::first ? (long_rest / 2) + rest : rest);
  };
  for (const auto& [address, buffer] : uses.buffers()) {
    const Time rest = buffer.rhythm.rest(uses.now(), round);
    for_each_home(*buffer.block,
                  [&](Span home) { for_each_tile(home, [&](Tile& tile) { rate(tile, rest); }); });
  }
  for (Tile& tile : tiles_) {
    if (!tile.arena->usage.pinned()) continue;
    const auto pool = uses.graph_pools().find(tile.arena->plan.pool);
    rate(tile, pool != uses.graph_pools().end() ? pool->second.rest(uses.now(), round)
                                                : rest_per_age * uses.now());
  }
}

void Survey::want(Heap& heap, const Uses::Named& named) {
  std::size_t order = 0;
  const auto add = [&](Tile& tile) {
    if (tile.wanted == 0) tile.wanted = ++order;
  };
  for (const Uses::Buffer* buffer : named.buffers) {
    for_each_home(*buffer->block, [&](Span home) { for_each_tile(home, add); });
  }
  for_each_moving_arena(heap, [&](const Arena& /*arena*/, const Paged& paged) {
    for (const Span& span : named.freed) {
      paged.for_each_page_under(span, [&](const Page& page, Address /*view*/) {
        for_each_tile(page, [](Tile& tile) { tile.keeps_all = true; });
      });
    }
  });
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
