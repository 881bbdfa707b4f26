#include "features/spilling/plan.hpp"

#include <ranges>

namespace snug::spilling {
namespace {

bool may_leave(const Tile& tile) {
  return tile.location == Location::device && tile.wanted == 0;
}

// Small buffers of many lives share a page, and it costs as much to map as a large one.
Time worth_of_leaving(const Tile& tile) {
  return tile.size <= 2 * mib && !tile.is_free ? tile.rest / 8 : tile.rest;
}

bool makes_way(const Tile& leaving, const Tile& coming, const Wish& wish, std::size_t fetched) {
  if (leaving.wanted != 0) return coming.wanted != 0 && coming.wanted < leaving.wanted;
  if (coming.wanted != 0) return true;
  if (wish.spares_live) return leaving.is_free;
  const bool in_batch = fetched < wish.batch;
  if (leaving.is_free) return leaving.rest >= long_rest && !wish.growing && in_batch;
  return worth_of_leaving(leaving) / (in_batch ? lead_of_a_prefetch : lead_beyond_a_batch) >
         coming.rest;
}

// A tile that would need a new host page goes behind those that rest half as long.
void prefer_sizes_at_hand(std::vector<const Tile*>& leaving,
                          std::map<std::size_t, std::size_t> spares) {
  std::vector<std::pair<Time, const Tile*>> rated;
  rated.reserve(leaving.size());
  for (const Tile* tile : leaving) {
    std::size_t& left = spares[tile->size];
    rated.emplace_back(tile->is_free ? ~Time{0} : worth_of_leaving(*tile) / (left > 0 ? 1 : 2),
                       tile);
    if (left > 0 && !tile->is_free) --left;
  }
  std::ranges::sort(rated, {},
                    [](const auto& each) { return std::pair(~each.first, each.second); });
  std::ranges::copy(rated | std::views::values, leaving.begin());
}

// Best first.
std::vector<const Tile*> those_leaving(const std::vector<Tile>& tiles, const Wish& wish) {
  std::vector<const Tile*> leaving;
  for (const Tile& tile : tiles) {
    if (tile.location != Location::device || (tile.can_lend && tile.arena == wish.lender)) continue;
    if (tile.wanted == 0 || wish.spares_live) leaving.push_back(&tile);
  }
  std::ranges::sort(leaving, std::greater{}, [&](const Tile* tile) {
    return std::tuple(wish.spares_live && tile->is_free, tile->wanted == 0,
                      tile->wanted != 0 ? tile->wanted : worth_of_leaving(*tile), ~tile->address);
  });
  if (wish.room_left > 0) prefer_sizes_at_hand(leaving, wish.host_spares);
  return leaving;
}

std::vector<const Tile*> those_coming(const std::vector<Tile>& tiles) {
  std::vector<const Tile*> coming;
  for (const Tile& tile : tiles) {
    if (tile.location == Location::host && !tile.is_free) coming.push_back(&tile);
  }
  std::ranges::sort(coming, {}, [](const Tile* tile) {
    return std::tuple(tile->wanted == 0, tile->wanted != 0 ? tile->wanted : tile->rest,
                      tile->address);
  });
  return coming;
}

}  // namespace

Plan choose(const std::vector<Tile>& tiles, const Wish& wish) {
  const std::vector<const Tile*> leaving = those_leaving(tiles, wish);
  std::size_t room = wish.room;
  for (const Tile& tile : tiles) {
    if (tile.can_lend && tile.arena == wish.lender && may_leave(tile)) room += tile.size;
  }
  auto next = leaving.begin();
  for (; room < wish.room_left && next != leaving.end(); ++next) room += (*next)->size;
  room = minus_or_zero(room, wish.room_left);

  Plan plan;
  std::size_t fetched = 0;
  for (const Tile* tile : those_coming(tiles)) {
    if (tile->wanted == 0 && wish.batch == 0) break;
    // What is left over from one tile's place may go to the next.
    if (tile->wanted == 0 && wish.growing) room = std::min(room, tuning::largest_page - 1);
    auto last = next;
    std::size_t made = room;
    for (; made < tile->size && last != leaving.end() && makes_way(**last, *tile, wish, fetched);
         ++last) {
      made += (*last)->size;
    }
    if (made < tile->size) break;
    next = last;
    room = made - tile->size;
    fetched += tile->size;
    plan.in.push_back(tile);
  }
  plan.out.assign(leaving.begin(), next);
  // The next buffer on a free host page would only have to be fetched.
  if (plan.empty() && !wish.spares_live) return plan;
  for (const Tile& tile : tiles) {
    if (tile.is_free && tile.location == Location::host) plan.out.push_back(&tile);
  }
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
