#include "trace/report/holding.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "heap/walks.hpp"
#include "trace/expandable/model.hpp"
#include "trace/expandable/replay.hpp"
#include "trace/player.hpp"
#include "trace/replay.hpp"
#include "trace/tally.hpp"

namespace snug::reporting {
namespace {

Holding holding_of(const Trace& trace, std::span<const Level<std::size_t>> levels) {
  CurveBuilder curve(trace.events_before, held_points);
  for (const auto& [after, bytes] : levels) curve.add(after, bytes);
  Holding holding{std::move(curve).finish()};

  bool found = false;
  std::size_t held = 0;
  Tally live;
  for (std::size_t played = 0;; ++played) {
    // A file may give several levels between two events.
    std::size_t most = levels.empty() || levels.front().after > played ? held : 0;
    for (; !levels.empty() && levels.front().after <= played; levels = levels.subspan(1)) {
      held = levels.front().value;
      most = std::max(most, held);
    }
    if (most == holding.held.peak && (!found || live.bytes > holding.live)) {
      found = true;
      holding.after = played;
      holding.live = live.bytes;
    }
    if (played == trace.events.size()) return holding;
    live.apply(trace.events[played]);
  }
}

// A move changes the two by turns, so only their sum at each event counts.
std::vector<Level<std::size_t>> held_and_spilled(const Trace& trace) {
  std::vector<Level<std::size_t>> sums;
  std::array<std::span<const Level<std::size_t>>, 2> rest{trace.held, trace.spilled};
  std::array<std::size_t, 2> values{};
  while (!rest[0].empty() || !rest[1].empty()) {
    const bool spills =
        rest[0].empty() || (!rest[1].empty() && rest[1][0].after < rest[0][0].after);
    auto& levels = rest.at(spills ? 1 : 0);
    const auto [after, bytes] = levels.front();
    levels = levels.subspan(1);
    values.at(spills ? 1 : 0) = bytes;
    if (!sums.empty() && sums.back().after == after) sums.pop_back();
    sums.push_back({after, values[0] + values[1]});
  }
  return sums;
}

std::size_t cached_in_pools(LockedHeap& allocator) {
  std::size_t held = 0;
  std::size_t active = 0;
  describe(*HeapLock(allocator), [&](const HeapEvent& notice) {
    if (notice.pool == no_pool) return;
    if (notice.change == Change::allocated) active += notice.span.size;
    if (notice.change == Change::mapped || notice.change == Change::segment_added) {
      held += notice.span.size;
    }
  });
  return minus_or_zero(held, active);
}

// What is idle is found by giving it back, which is right for every strategy.
Overhead take_apart(LockedHeap& allocator) {
  const Stats stats = allocator.stats();
  trim(allocator, 0);
  const std::size_t stuck = std::min(stats.cached(), allocator.stats().cached());
  const std::size_t pooled = std::min(stuck, cached_in_pools(allocator));
  return {.rounding = stats.allocated.all.current() - stats.live.all.current(),
          .pending = stats.pending(),
          .holes = stuck - pooled,
          .pooled = pooled,
          .idle = stats.cached() - stuck};
}

Overhead take_apart(expandable::Model& model) {
  const expandable::Model::Figures before = model.figures();
  model.empty_cache();
  const std::size_t held = model.figures().held;
  const std::size_t pooled = model.cached_in_pools();
  return {.rounding = before.allocated - before.live,
          .holes = held - before.allocated - pooled,
          .pooled = pooled,
          .idle = before.held - held};
}

Overhead overhead_after(std::size_t events, const Trace& trace, Contender contender,
                        const Progress& progress) {
  constexpr std::string_view task = "replaying to the peak";
  if (contender == Contender::expandable) {
    expandable::Model model(trace);
    model.play_until(events, task, progress);
    return take_apart(model);
  }
  const std::unique_ptr<Instance> runtime = simulate({.strategy = strategy_of(contender)});
  Player player(trace, *runtime);
  player.play_until(events, task, progress);
  return take_apart(player.allocator());
}

}  // namespace

// Only a whole replay shows which moment is the peak, so a second one stops there.
std::optional<Holding> replayed_holding(const Trace& trace, Contender contender,
                                        const Progress& progress) {
  const Replay whole =
      contender == Contender::expandable
          ? expandable::replay(trace, unlimited, progress)
          : replay(trace, *simulate({.strategy = strategy_of(contender)}), progress);
  if (whole.out_of_memory) return {};
  Holding holding = holding_of(trace, whole.held);
  holding.overhead = overhead_after(holding.after, trace, contender, progress);
  return holding;
}

std::optional<Holding> recorded_holding(const Trace& trace) {
  if (trace.held.empty()) return {};
  Holding holding = trace.spilled.empty() ? holding_of(trace, trace.held)
                                          : holding_of(trace, held_and_spilled(trace));
  holding.overhead = trace.state;
  return holding;
}

}  // namespace snug::reporting
