#include "runtime/unasked_release.hpp"

#include "base/lock_by.hpp"
#include "heap/walks.hpp"
#include "runtime/reclaimer.hpp"

namespace snug {
namespace {

constexpr std::chrono::milliseconds time_to_launch(1);

// Lets the program run, and returns the home addresses of what it has freed by the time that the
// heap is locked again. Empty if an earlier free may still be waiting for its launch.
std::optional<std::vector<Span>> let_program_run(HeapLock& heap, Deadline deadline) {
  std::vector<Span> freed;
  bool whole = true;
  const Observers::Key key{0, snug::to_address(&freed)};
  heap->observers.add(key, [&](const HeapEvent& event) {
    if (event.change != Change::freed) return;
    try {
      for_each_home(*event.block, [&](Span home) { freed.push_back(home); });
    } catch (const std::bad_alloc&) {
      whole = false;
    }
  });
  bool launched = false;
  heap.without_lock([&] {
    const auto is_held_up = [&] {
      return heap.owner.mutex().claimed() || heap.owner.services().reclaimer.held_up_launches > 0;
    };
    launched = comes_true_by(deadline, [&] { return !heap.owner.mutex().claimed(); });
    nap(time_to_launch);
    launched = launched && comes_true_by(deadline, std::not_fn(is_held_up));
  });
  heap->observers.remove(key);
  return launched && whole ? std::optional(std::move(freed)) : std::nullopt;
}

bool has_cache(Heap& heap) {
  bool any = false;
  heap.arenas.for_each([&](const Arena& arena) {
    any = any || (may_release_unasked(arena) && arena.usage.held() > arena.usage.allocated);
  });
  return any;
}

}  // namespace

UnaskedRelease release_unasked(LockedHeap& locked, std::size_t bytes, Deadline deadline) {
  constexpr UnaskedRelease late{.is_late = true};
  HeapLock heap(locked, std::defer_lock);
  if (!lock_by(heap, deadline)) return late;
  if (!has_cache(*heap)) return {};
  StreamOrder& order = heap->order;
  const auto falls_idle = [&](Streams* device) {
    return device->is_stopped() || order.falls_idle_by(*device, deadline);
  };
  std::optional<std::vector<Span>> spared(std::in_place);
  if (locked.backend().has_driver()) spared = let_program_run(heap, deadline);
  // The driver takes a plain allocation back only once these are idle, and has no deadline.
  if (!spared || order.captures.any() || !std::ranges::all_of(heap->devices(), falls_idle))
    return late;
  bool in_time = true;
  while (const auto event = heap->collector.next_wait(order.now(), Blocking::no)) {
    in_time = event->wait_until(deadline);
    if (!in_time) break;
  }

  const Counter& held = heap->stats.held.all;
  const std::size_t before = held.current();
  heap->arenas.for_each([&](Arena& arena) {
    const std::size_t wanted = minus_or_zero(bytes, before - held.current());
    if (wanted == 0 || !may_release_unasked(arena)) return;
    arena.strategy->release_sparing(wanted, *spared);
    arena.usage.peak = std::min(arena.usage.peak, arena.usage.held());
  });
  const bool has_spared_much =
      std::ranges::any_of(*spared, [](Span span) { return zone_of(span.size) == Zone::large; });
  return {before, before - held.current(), !in_time || has_spared_much};
}

}  // namespace snug
