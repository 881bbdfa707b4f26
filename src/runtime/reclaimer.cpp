#include "runtime/reclaimer.hpp"

#include "base/callout.hpp"

#include "runtime/registry.hpp"

namespace snug {
namespace {

// On an old driver, another heap may have the one stand-in for a device's event. Blocking until
// that has ended would keep this heap's lock, so it comes last.
std::shared_ptr<Event> next_wait(HeapLock& heap, Tick tick) {
  for (const bool first : {true, false}) {
    if (auto event = heap->collector.next_wait(tick, Blocking::no)) return event;
    if (heap->order.all_finished_up_to(tick)) return nullptr;
    if (first) heap.without_lock([&] { heap.owner.device().streams().finish_stand_ins(); });
  }
  return heap->collector.next_wait(tick);
}

bool await_frees(const Demand& demand) {
  HeapLock& heap = demand.heap;
  for (const Tick now = heap->order.now();;) {
    std::shared_ptr<Event> event = next_wait(heap, now);
    if (!event) return demand.attempt();
    heap.without_lock([&] { event->wait(); });
    event.reset();
    if (demand.attempt()) return true;
  }
}

// Other threads went on freeing meanwhile. Holding the lock through these waits makes the answer
// final: no memory is then free that the demand could have had.
bool await_frees_with_lock(const Demand& demand) {
  for (const Tick now = demand.heap->order.now();;) {
    const auto event = demand.heap->collector.next_wait(now);
    if (demand.attempt()) return true;
    if (!event) return false;
    event->wait();
  }
}

}  // namespace

std::size_t lack_on_device(const Demand& demand) {
  const HeapLock& heap = demand.heap;
  const std::size_t size = demand.size;
  const Stats& stats = heap->stats;
  if (minus_or_zero(stats.allocated.all.current(), stats.spilled.current()) + size >
      heap->limits.hard)
    return 0;
  const std::size_t free = minus_or_zero(heap.memory().info().free, heap->overflow.margin);
  if ((demand.refusal == nullptr || demand.refusal->empty()) && size <= free) return 0;
  return std::max<std::size_t>(minus_or_zero(size, heap->arenas.kept() + free), 1);
}

Reclaimer::Reclaimer(const Registry& heaps, DeferredFrees& deferred, PressureHooks& hooks)
    : heaps_(heaps), deferred_(deferred), hooks_(hooks) {
  add(Stage::own_frees, await_frees);
  add(Stage::deferred_frees, std::bind_front(&Reclaimer::retry, this));
  add(Stage::rivals, std::bind_front(&Reclaimer::trim_rivals, this));
  add(Stage::hooks, std::bind_front(&Reclaimer::run_hooks, this));
  add(Stage::last_round, await_frees_with_lock);
}

bool Reclaimer::meet(const Demand& demand, Stage last) const {
  return std::any_of(steps_.begin(), steps_.upper_bound(last),
                     [&](const auto& step) { return step.second(demand); });
}

// Whatever ran without the lock may have freed something, at once or deferred.
bool Reclaimer::retry(const Demand& demand) const {
  demand.heap.without_lock([&] { deferred_.drain(); });
  report_on_failure([&] { demand.heap.memory().finish_releases(); });
  return demand.attempt() || await_frees(demand);
}

bool Reclaimer::trim_rivals(const Demand& demand) const {
  const std::size_t lack = lack_on_device(demand);
  if (lack == 0) return false;
  demand.heap.without_lock([&] {
    const std::vector<LockedHeap*> rivals = heaps_.rivals_of(demand.heap.owner);
    std::size_t kept = 0;
    for (LockedHeap* rival : rivals) kept += rival->stats().kept();
    if (kept < lack) return;
    for (LockedHeap* rival : rivals) report_on_failure([&] { make_room(*rival); });
  });
  return retry(demand);
}

// What a hook frees may lie in a rival, or leave so little lacking that the rivals have enough.
bool Reclaimer::run_hooks(const Demand& demand) const {
  HeapLock& heap = demand.heap;
  bool met = false;
  heap.without_lock([&] {
    hooks_.run(heap.owner.index(), demand.size, [&] {
      heap.lock();
      met = retry(demand) || trim_rivals(demand);
      if (!met) heap.unlock();
      return met;
    });
  });
  return met;
}

void Reclaimer::yield_lost_addresses() const {
  if (Callout::within_any()) return;
  for (LockedHeap* each : heaps_.started()) {
    if (!each->is_closed()) continue;
    const HeapLock heap(*each);
    std::size_t lost = 0;
    heap->arenas.for_each([&](Arena& arena) {
      if (arena.strategy->paged() == nullptr && !arena.plan.own_memory)
        lost += arena.usage.allocated;
    });
    if (lost == 0) heap.memory().yield_lost_addresses();
  }
}

}  // namespace snug
