#include "trace/report/census.hpp"

#include <algorithm>
#include <unordered_map>

namespace snug::reporting {
namespace {

using LiveEvents = std::vector<const TraceEvent*>;
using Tallies = std::unordered_map<std::uint64_t, Tally>;

LiveEvents live_events(const Trace& trace, std::size_t after) {
  LiveEvents live(trace.slots);
  for (std::size_t i = 0; i < after; ++i) {
    const TraceEvent& event = trace.events[i];
    if (event.adds_buffer()) live[event.slot] = &event;
    if (event.action == Action::free) live[event.slot] = nullptr;
  }
  std::erase(live, nullptr);
  return live;
}

Ranking<Share> biggest_of(const Tallies& tallies, std::size_t most) {
  Ranking<Share> ranking;
  std::vector<Share>& rows = ranking.rows;
  for (const auto& [key, tally] : tallies) {
    auto place = rows.end();
    while (place != rows.begin() &&
           std::pair(place[-1].tally.bytes, key) < std::pair(tally.bytes, place[-1].key)) {
      --place;
    }
    rows.insert(place, {key, tally});
    if (rows.size() <= most) continue;
    ranking.others.add(rows.back().tally);
    rows.pop_back();
  }
  return ranking;
}

std::vector<OriginShare> shares_of(const Trace& trace, Origins& origins, const LiveEvents& live,
                                   std::span<const OriginId> wanted) {
  std::unordered_map<OriginId, Tallies> parts;
  for (const OriginId id : wanted) parts.try_emplace(id);
  for (const TraceEvent* event : live) {
    const auto found = parts.find(origins.of(*event));
    if (found == parts.end()) continue;
    const StackId stack = trace.sites[event->site].stack;
    found->second[stack == no_stack ? event->size : stack].apply(*event);
  }
  std::vector<OriginShare> shares;
  for (const OriginId id : wanted) {
    OriginShare share{.origin = origins[id], .parts = biggest_of(parts[id], census_parts)};
    for (const auto& [key, tally] : parts[id]) share.tally.add(tally);
    shares.push_back(std::move(share));
  }
  return shares;
}

}  // namespace

Census take_census(const Trace& trace, Origins& origins, std::size_t after) {
  const LiveEvents live = live_events(trace, after);
  Census census{.after = after};
  Tallies by_origin;
  Tallies by_pool;
  for (const TraceEvent* event : live) {
    const OriginId id = origins.of(*event);
    census.total.apply(*event);
    if (origins[id].before) census.before.apply(*event);
    by_origin[id].apply(*event);
    by_pool[origins[id].pool].apply(*event);
  }
  const Ranking<Share> biggest = biggest_of(by_origin, census_rows);
  std::vector<OriginId> wanted;
  wanted.reserve(biggest.rows.size());
  for (const Share& row : biggest.rows) wanted.push_back(static_cast<OriginId>(row.key));
  census.origins = {shares_of(trace, origins, live, wanted), biggest.others};
  if (by_pool.size() > by_pool.count(0)) census.pools = biggest_of(by_pool, census_rows);
  return census;
}

std::vector<OriginShare> live_of(const Trace& trace, Origins& origins, std::size_t after,
                                 std::span<const OriginId> wanted) {
  if (wanted.empty()) return {};
  return shares_of(trace, origins, live_events(trace, after), wanted);
}

}  // namespace snug::reporting
