#include "features/spilling/plan.hpp"

namespace snug::spilling {
namespace {

bool may_leave(const Tile& tile) {
  return tile.location == Location::device && tile.wanted == 0;
}

// Small buffers of many lives share a page, and it costs as much to map as a large one.
Time worth_of_leaving(const Tile& tile) {
  return tile.size <= 2 * mib && tile.has_live ? tile.rest / 8 : tile.rest;
}

bool makes_way(const Tile& leaving, const Tile& coming, const Wish& wish) {
  if (coming.wanted != 0) return true;
  if (leaving.has_live && (wish.spares_live || (!coming.has_live && !wish.growing))) return false;
  if (wish.spares_live) return true;
  return worth_of_leaving(leaving) > lead_of_a_prefetch * coming.rest;
}

}  // namespace

Plan choose(const std::vector<Tile>& tiles, const Wish& wish) {
  std::vector<const Tile*> leaving;
  std::vector<const Tile*> coming;
  for (const Tile& tile : tiles) {
    if (may_leave(tile)) leaving.push_back(&tile);
    const bool of_use = tile.has_live || (tile.rest < long_rest && !wish.spares_live);
    if (tile.location == Location::host && (tile.wanted != 0 || of_use)) coming.push_back(&tile);
  }
  std::ranges::stable_sort(leaving, std::greater{}, [&](const Tile* tile) {
    return std::pair(wish.spares_live && !tile->has_live, worth_of_leaving(*tile));
  });
  std::ranges::stable_sort(coming, {}, [](const Tile* tile) {
    return std::pair(tile->wanted == 0, tile->wanted != 0 ? tile->wanted : tile->rest);
  });

  Plan plan;
  std::size_t room = wish.room;
  auto next = leaving.begin();
  for (; room < wish.room_left && next != leaving.end(); ++next) room += (*next)->size;
  room = minus_or_zero(room, wish.room_left);
  std::size_t fetched = 0;
  for (const Tile* tile : coming) {
    if (tile->wanted == 0 && fetched >= wish.batch) break;
    auto last = next;
    std::size_t made = room;
    for (; made < tile->size && last != leaving.end() && makes_way(**last, *tile, wish); ++last) {
      made += (*last)->size;
    }
    if (made < tile->size && !tile->has_live) continue;
    if (made < tile->size) break;
    next = last;
    room = made - tile->size;
    fetched += tile->size;
    plan.in.push_back(tile);
  }
  plan.out.assign(leaving.begin(), next);
  return plan;
}

Time longest_rest(const std::vector<Tile>& tiles) {
  Time longest = 0;
  for (const Tile& tile : tiles) {
    if (may_leave(tile)) longest = std::max(longest, worth_of_leaving(tile));
  }
  return longest;
}

}  // namespace snug::spilling
