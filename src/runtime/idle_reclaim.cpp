#include "runtime/idle_reclaim.hpp"

#include "order/horizon.hpp"
#include "runtime/launch_grace.hpp"

namespace snug {
namespace {

// Of the six looks in a quarter period, one finds a free, two collect it, and one finds that the
// event before its release has passed.
constexpr int looks_per_period = 24;
constexpr std::chrono::microseconds least_between_looks(125);

// The longest wait for the devices: this share of the period, within these bounds.
constexpr int patience_share = 8;
constexpr std::chrono::milliseconds least_patience(1);
constexpr std::chrono::seconds most_patience(1);

constexpr std::chrono::milliseconds patience_for_launches(50);

struct Finding {
  Arena* arena = nullptr;
  Look look;
  Unused unused = Unused::nothing;
};

bool may_give_back(const Arena& arena) {
  return !arena.asleep() && (!arena.usage.pinned() || arena.released());
}

// One for each arena that could give memory back, with what it needs.
std::vector<Finding> measure(Heap& heap, Look look) {
  std::vector<Finding> findings;
  heap.arenas.for_each([&](Arena& arena) {
    for (const Zone zone : zones) {
      const std::size_t allocated = heap.meter.read(arena, zone);
      look.needed[zone] = arena.recent_use[zone].needed_cache(look.now, look.period_start,
                                                              allocated, arena.usage.holding(zone));
      look.swing[zone] = arena.recent_use[zone].last_swing();
    }
    if (may_give_back(arena)) findings.push_back({&arena, look});
  });
  return findings;
}

// A heap that never misses would leave its frees pending for good. And where each request collects
// them, the last few would always be in the way of a segment that is mostly unused.
bool has_frees_to_collect(const Heap& heap, const Finding& finding) {
  const Usage& usage = finding.arena->usage;
  const PerZone<std::size_t>& needed = finding.look.needed;
  const bool is_mostly_unused = minus_or_zero(usage.cached(), tuning::medium_segment) / 2 >
                                needed[Zone::small] + needed[Zone::large];
  const auto is_old = [&](Mark mark) { return mark.tick <= finding.look.last_tick; };
  return std::ranges::any_of(heap.pending.frees(), [&](const PendingFrees::Free& free) {
    return free.usage == &usage && free.holds.empty() &&
           (is_mostly_unused || (is_old(free.freed) && std::ranges::all_of(free.others, is_old)));
  });
}

// The driver's call would wait for the devices without a deadline, though a kernel may be waiting
// for a thread that needs this heap. So the wait comes first, and has one. The devices work all the
// while, and the lock keeps the job from running further ahead.
bool devices_fall_idle(const HeapLock& heap, Moment now, Moment::duration period) {
  Moment& next_wait = heap.last_look().next_wait;
  const auto patience =
      std::clamp<Moment::duration>(period / patience_share, least_patience, most_patience);
  const bool waits = now >= next_wait;
  const Deadline deadline = Deadline::clock::now() + patience;
  const bool idle = std::ranges::all_of(heap->devices(), [&](Streams* device) {
    return waits ? heap->order.falls_idle_by(*device, deadline) : heap->order.is_idle(*device);
  });
  if (waits && !idle) next_wait = now + period;
  return idle;
}

void keep_those_with_unused(std::vector<Finding>& findings) {
  for (auto& [arena, look, unused] : findings) unused = arena->strategy->find_unused(look);
  std::erase_if(findings, [](const Finding& each) { return each.unused == Unused::nothing; });
}

// Once the program has had its moment, in which anything may have happened to an arena. Returns the
// last tick before that.
Tick look_again(HeapLock& heap, std::vector<Finding>& findings) {
  for (const auto& [arena, look, unused] : findings) {
    if (arena->may_release()) arena->strategy->set_unused_aside(look);
  }
  const Tick tick = heap->order.now();
  std::map<std::uint64_t, Look> looks;
  for (const Finding& each : findings) looks.emplace(each.arena->serial, each.look);
  findings.clear();
  const auto freed = let_program_run(heap, Deadline::clock::now() + patience_for_launches);
  if (!freed || heap->order.captures.any()) return tick;
  heap->arenas.for_each([&](Arena& arena) {
    const auto found = looks.find(arena.serial);
    if (found == looks.end() || !may_give_back(arena)) return;
    findings.push_back({&arena, found->second});
    findings.back().look.last_tick = tick;
    findings.back().look.just_freed = *freed;
  });
  keep_those_with_unused(findings);
  return tick;
}

void release_unused(const HeapLock& heap, const std::vector<Finding>& findings,
                    Moment::duration period, Tick freed_by) {
  const Horizon horizon(heap->order, freed_by);
  heap->order.fence_unreachable();
  heap->collector.collect();

  const auto must_wait = [](const Finding& each) {
    return each.unused == Unused::allocations && each.arena->strategy->can_release_unused();
  };
  const bool idle = std::ranges::any_of(findings, must_wait) &&
                    devices_fall_idle(heap, findings.front().look.now, period);
  if (idle) heap->collector.collect();
  for (const auto& [arena, look, unused] : findings) {
    if (!arena->may_release() || (unused == Unused::allocations && !idle)) continue;
    Usage& usage = arena->usage;
    const std::size_t before = usage.held();
    arena->strategy->release_unused();
    if (usage.held() < before) usage.note_release();
    if (arena->released() && usage.held() == 0) heap->arenas.release_all_of(arena->plan.pool);
  }
}

}  // namespace

std::chrono::microseconds time_between_looks(std::chrono::milliseconds period) {
  if (period.count() == 0) return {};
  return std::max(std::chrono::microseconds(period) / looks_per_period, least_between_looks);
}

void reclaim_unused(LockedHeap& locked, Moment now, Moment::duration period) {
  HeapLock heap(locked);
  LastLook& last = heap.last_look();
  const std::uint64_t uses = heap->order.now() + heap->stats.counts.allocations;
  if (std::exchange(last.uses, uses) != uses) last.unused_since = now;
  std::vector<Finding> findings =
      measure(*heap, {.now = now, .period_start = now - period, .last_tick = last.tick});
  const bool may_record = !heap->order.captures.any();
  const auto is_pending = [&](const Finding& each) { return has_frees_to_collect(*heap, each); };
  if (may_record && std::ranges::any_of(findings, is_pending)) {
    const Horizon horizon(heap->order, last.tick);
    heap->order.fence_unreachable();
    heap->collector.collect();
  }
  keep_those_with_unused(findings);
  if (!may_record) findings.clear();
  const Tick tick = findings.empty() ? 0 : look_again(heap, findings);
  if (!findings.empty()) {
    release_unused(heap, findings, period, tick);
    // A job that is at work may want its aliases and its streams' records again.
    if (last.unused_since <= now - period) heap->tidy();
  }
  last.tick = heap->order.now();
}

}  // namespace snug
