#include "runtime/unasked_release.hpp"

#include "base/lock_by.hpp"
#include "order/horizon.hpp"
#include "runtime/launch_grace.hpp"

namespace snug {
namespace {

bool has_cache(Heap& heap) {
  bool any = false;
  heap.arenas.for_each([&](const Arena& arena) {
    any = any || (may_release_unasked(arena) && arena.usage.held() > arena.usage.allocated);
  });
  return any;
}

// `has_spared` tells whether the program freed anything at the last moment.
UnaskedRelease try_to_release(HeapLock& heap, std::size_t bytes, Deadline deadline,
                              bool& has_spared) {
  StreamOrder& order = heap->order;
  const auto falls_idle = [&](Streams* device) {
    return device->is_stopped() || order.falls_idle_by(*device, deadline);
  };
  const Tick before_the_grace = order.now();
  const std::optional<SpanSet> spared = let_program_run(heap, deadline);
  // The driver takes a plain allocation back only once these are idle, and has no deadline.
  if (!spared || order.captures.any() || !std::ranges::all_of(heap->devices(), falls_idle))
    return {.is_late = true};
  has_spared = !spared->empty();
  const Horizon horizon(order, before_the_grace);
  bool in_time = true;
  while (const auto event = heap->collector.next_wait(before_the_grace, Blocking::no)) {
    in_time = event->wait_until(deadline);
    if (!in_time) break;
  }

  const Counter& held = heap->stats.held.all;
  const std::size_t before = held.current();
  heap->arenas.for_each([&](Arena& arena) {
    const std::size_t wanted = minus_or_zero(bytes, before - held.current());
    if (wanted == 0 || !may_release_unasked(arena)) return;
    arena.strategy->release_sparing(wanted, *spared);
    arena.usage.note_release();
  });
  return {before, before - held.current(), !in_time};
}

}  // namespace

UnaskedRelease release_unasked(LockedHeap& locked, std::size_t bytes, Deadline deadline) {
  HeapLock heap(locked, std::defer_lock);
  if (!lock_by(heap, deadline)) return {.is_late = true};
  if (!has_cache(*heap)) return {};
  bool has_spared = false;
  const UnaskedRelease first = try_to_release(heap, bytes, deadline, has_spared);
  if (first.bytes > 0 || first.is_late || !has_spared) return first;
  // The program may keep using one end of a large hole.
  heap->arenas.for_each([&](Arena& arena) {
    if (may_release_unasked(arena)) arena.strategy->set_aside(bytes);
  });
  return try_to_release(heap, bytes, deadline, has_spared);
}

}  // namespace snug
