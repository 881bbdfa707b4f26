// Giving memory back: trims, and the limits that call for them.
#pragma once

#include "heap/heap.hpp"

namespace snug {

class HeapLock;
class LockedHeap;

// The limits on what a heap keeps.
struct CacheLimits {
  // With `debug`, every free has more to do.
  explicit CacheLimits(bool debugging) : debug(debugging) {}

  void set(std::size_t cache_limit, std::size_t release_threshold) {
    cache = cache_limit;
    threshold = release_threshold;
    most_kept = debug ? 0 : std::min(cache, threshold);
  }
  [[nodiscard]] bool exceeded_by(const Heap& heap) const {
    return (most_kept != unlimited && heap.stats.kept() > most_kept &&
            heap.arenas.kept() > most_kept) ||
           heap.stats.held.all.current() > heap.limits.soft;
  }

  const bool debug;
  std::size_t cache = unlimited;
  std::size_t threshold = unlimited;
  std::size_t most_kept = unlimited;
};

// After a free.
[[gnu::noinline]] void enforce_limits(HeapLock& heap);

// Waits for the frees so far if need be, and releases memory until at most `keep` bytes are cached.
void trim(LockedHeap& locked, std::size_t keep);
// The same, but only for the frees whose work has finished, or is just about to.
void trim_finished(LockedHeap& locked, std::size_t keep);
// The part of a full trim that releases spare host pages.
void trim_host_pages(Heap& heap);
// A trim of all of one pool, which may have been released.
void trim_pool(LockedHeap& locked, PoolId pool);
// A trim of everything, for a request that is short. Not the program's doing, so no event. True if
// it also gave back memory that the statistics no longer counted.
bool make_room(LockedHeap& locked);

// These return the old value.
std::size_t set_hard_limit(LockedHeap& locked, std::size_t limit);
std::size_t set_memory_limit(LockedHeap& locked, std::size_t limit);
std::size_t set_cache_limit(LockedHeap& locked, std::size_t limit);
std::size_t set_release_threshold(LockedHeap& locked, std::size_t threshold);

}  // namespace snug
