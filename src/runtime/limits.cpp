#include "runtime/limits.hpp"

#include "base/callout.hpp"
#include "base/program_clock.hpp"
#include "base/text.hpp"
#include "runtime/reclaimer.hpp"

namespace snug {
namespace {

HeapLock lock_after_deferred_frees(LockedHeap& locked) {
  if (Callout::within(&locked.services().book)) refuse_reentry();
  locked.services().reclaimer.finish_deferred_frees();
  return HeapLock(locked);
}

// The most of the device's memory that no trim can give back: the cache may be what has spilled.
std::size_t needed(const Heap& heap) {
  return std::min<std::size_t>(heap.stats.held.all.current(),
                               heap.stats.backed() - heap.arenas.kept());
}

void shrink(HeapLock& heap, std::size_t keep) {
  const auto attempt = [&] {
    heap->release(keep);
    return heap->arenas.kept() <= keep;
  };
  if (!attempt()) reclaim(heap, Stage::own_frees, 0, attempt);
}

void finish_trim(const HeapLock& heap, std::size_t keep) {
  heap->trim(keep);
  heap.memory().finish_releases();
  if (keep == 0) trim_host_pages(*heap);
}

}  // namespace

// While pages move, the next step needs its spares, however often the program trims.
void trim_host_pages(Heap& heap) {
  if (heap.host_pages && heap.overflow.mode != Overflow::Mode::moving)
    heap.host_pages->release_spares();
}

void enforce_limits(HeapLock& heap) {
  const CacheLimits& limits = heap.cache_limits();
  if (!limits.exceeded_by(*heap)) return;
  try {
    // Only idle memory can be poisoned.
    if (limits.debug) wait_for_frees(heap);
    const std::size_t room = minus_or_zero(heap->limits.soft, needed(*heap));
    {
      const ProgramClock::Pause held_up;
      heap->release(std::min({limits.cache, limits.threshold, room}), Release::surplus);
    }
    if (heap->arenas.kept() > limits.cache) shrink(heap, limits.cache);
  } catch (const std::exception& error) {
    fail(Cause::driver, "the buffer was freed, but releasing cache failed: {}", error.what());
  }
}

void trim(LockedHeap& locked, std::size_t keep) {
  HeapLock heap = lock_after_deferred_frees(locked);
  heap->observers.tell({.change = Change::trimmed, .bytes = keep});
  shrink(heap, keep);
  finish_trim(heap, keep);
}

void trim_finished(LockedHeap& locked, std::size_t keep) {
  HeapLock heap = lock_after_deferred_frees(locked);
  heap->observers.tell({.change = Change::trimmed, .bytes = keep});
  // Even on an idle stream, a new event takes a moment to pass.
  const Deadline deadline = Deadline::clock::now() + std::chrono::milliseconds(5);
  const Tick now = heap->order.now();
  for (bool passed = true; passed;) {
    heap->release(keep);
    if (heap->arenas.kept() <= keep) break;
    const std::shared_ptr<Event> event = heap->collector.next_wait(now, Blocking::no);
    if (!event) break;
    heap.without_lock([&] { passed = event->wait_until(deadline); });
  }
  finish_trim(heap, keep);
}

void trim_pool(LockedHeap& locked, PoolId pool) {
  HeapLock heap(locked);
  const auto attempt = [&] {
    heap->collector.collect();
    heap->arenas.release_all_of(pool);
    const Arena* arena = heap->arenas.find(pool);
    return arena == nullptr || arena->asleep() || (arena->usage.pinned() && !arena->released()) ||
           arena->usage.held() == arena->usage.allocated;
  };
  if (!attempt()) reclaim(heap, Stage::own_frees, 0, attempt);
}

bool make_room(LockedHeap& locked) {
  HeapLock heap = lock_after_deferred_frees(locked);
  shrink(heap, 0);
  heap->trim(0);
  bool released = false;
  report_on_failure([&] { released = heap.memory().finish_releases(); });
  return released;
}

std::size_t set_hard_limit(LockedHeap& locked, std::size_t limit) {
  HeapLock heap = lock_after_deferred_frees(locked);
  const Stats& stats = heap->stats;
  const auto fits = [&] {
    if (stats.held.all.current() > limit) {
      heap->collector.collect();
      heap->release(minus_or_zero(limit, needed(*heap) + stats.pending()));
    }
    return stats.held.all.current() <= limit;
  };
  if (minus_or_zero(stats.allocated.all.current(), stats.spilled.current()) > limit ||
      !(fits() || reclaim(heap, Stage::own_frees, 0, fits))) {
    fail(Cause::invalid_argument,
         "cannot set the hard limit of {} to {}: live buffers need more ({} live, {} held)",
         locked.label(), format_size(limit), format_size(stats.live.all.current()),
         format_size(stats.held.all.current()));
  }
  return std::exchange(heap->limits.hard, limit);
}

std::size_t set_memory_limit(LockedHeap& locked, std::size_t limit) {
  HeapLock heap = lock_after_deferred_frees(locked);
  if (heap->stats.held.all.current() > limit) shrink(heap, minus_or_zero(limit, needed(*heap)));
  return std::exchange(heap->limits.soft, limit);
}

std::size_t set_cache_limit(LockedHeap& locked, std::size_t limit) {
  HeapLock heap = lock_after_deferred_frees(locked);
  if (heap->arenas.kept() > limit) shrink(heap, limit);
  const CacheLimits old = heap.cache_limits();
  heap.cache_limits().set(limit, old.threshold);
  return old.cache;
}

std::size_t set_release_threshold(LockedHeap& locked, std::size_t threshold) {
  const HeapLock heap(locked);
  if (heap->arenas.kept() > threshold) heap->release(threshold);
  const CacheLimits old = heap.cache_limits();
  heap.cache_limits().set(old.cache, threshold);
  return old.threshold;
}

}  // namespace snug
