#pragma once

#include <span>

#include "base/turn_lock.hpp"
#include "heap/heap.hpp"
#include "placement/quarantine/poison.hpp"
#include "runtime/identify.hpp"
#include "runtime/idle_reclaim.hpp"
#include "runtime/limits.hpp"
#include "runtime/pools.hpp"
#include "runtime/strategy_choice.hpp"
#include "runtime/tracked_memory.hpp"

namespace snug {

class HeapLock;
class Reclaimer;

// What the heaps of one allocator share.
struct Services {
  AddressBook& book;
  Pools& pools;
  Reclaimer& reclaimer;
};

// Where a buffer must lie. By default in the pool of its stream's capture or its thread, if any.
struct Placement {
  PoolId pool = no_pool;
  Address address = 0;
};

// The heap of one kind on one device, behind its lock. It serves the calls that have a fast path.
// Any other takes a HeapLock, and uses the heap's parts.
class LockedHeap {
 public:
  LockedHeap(Backend& backend, int index, Kind kind, const Settings& settings, Services services);

  // Null for zero bytes. With `for_host`, no queued work is using the memory, not even on `stream`.
  void* allocate(std::size_t size, StreamHandle stream, std::size_t alignment = min_alignment,
                 bool for_host = false, const Placement& placement = {}) {
    const bool usual = alignment <= min_alignment && (alignment & (alignment - 1)) == 0 &&
                       alignment != 0 && !for_host && placement.pool == no_pool &&
                       placement.address == 0;
    return usual ? allocate_fast(size, stream)
                 : allocate_slow(size, stream, alignment, for_host, placement);
  }
  void free(void* pointer, StreamHandle stream);
  // False if the pointer is no live buffer here.
  bool try_free(void* pointer, StreamHandle stream);
  // The same on the stream that allocated the buffer, which other streams may be using unannounced.
  bool try_free_device_synced(void* pointer);
  // As Heap::free_unused.
  bool try_free_unused(void* pointer);
  // Frees on the stream that allocated the buffer, for callers that can only repeat its handle.
  // That may by now be capturing, recycled, or another thread's stream. If the driver refuses the
  // handle, this frees without it and then throws.
  void free_on_own_stream(void* pointer, StreamHandle stream);
  // The same with no handle at all, or if any `devices` are given, after all work on each of them.
  // There is no caller to try again, so after a driver's error it tries once more. If it throws,
  // the buffer is still live.
  void free_in_background(void* pointer, std::span<Streams* const> devices = {});

  // Copies, taken under the lock.
  Stats stats();
  Bounds limits();
  // For a signal handler, which may find them in the middle of a change.
  [[nodiscard]] const Stats& stats_without_lock() const { return heap_.stats; }

  // For holding the heap still across a fork.
  TurnLock& mutex() { return mutex_; }
  // By a reset that has destroyed some of its memory.
  [[nodiscard]] bool is_closed() const { return largest_fast_ == 0; }
  [[nodiscard]] Backend& backend() const { return backend_; }
  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] Memory& memory() const { return device_.memory(kind_); }
  [[nodiscard]] int index() const { return index_; }
  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] const std::string& label() const { return label_; }
  [[nodiscard]] const StrategyChoice& strategy() const { return strategy_; }
  [[nodiscard]] const Services& services() const { return services_; }

 private:
  friend class HeapLock;

  template <typename Step>
  auto with_fast_lock(const Step& step);
  [[gnu::noinline]] ThreadCache& lock_among_threads();
  void* allocate_fast(std::size_t size, StreamHandle stream);
  bool free_fast(void* pointer, std::optional<StreamId> stream, StreamHandle handle);
  [[gnu::noinline]] void* allocate_slow(std::size_t size, StreamHandle stream,
                                        std::size_t alignment, bool for_host,
                                        const Placement& placement);
  [[gnu::noinline]] void recover_from_reset(HeapLock& heap);
  // With no stream, the free is device-synchronised.
  [[gnu::noinline]] bool free_slow(void* pointer, std::optional<StreamHandle> stream);

  Backend& backend_;
  Device& device_;
  Streams& streams_;
  const int index_;
  const Kind kind_;
  const std::string label_;
  const Services services_;
  TrackedMemory memory_;
  const StrategyChoice strategy_;
  const std::unique_ptr<Poison> poison_;  // Null without the `debug` setting.
  std::size_t largest_request_ = max_bytes;
  std::atomic<std::size_t> largest_fast_ = 0;  // The same, or zero while the fast path is closed.
  HotLines hot_lines_;

  TurnLock mutex_;  // Guards what follows, and `memory_`.
  Heap heap_;
  CacheLimits cache_limits_;
  LastLook last_look_;
};

}  // namespace snug
