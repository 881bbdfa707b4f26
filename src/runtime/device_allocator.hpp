#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/turn_lock.hpp"
#include "heap/heap.hpp"
#include "runtime/asan_bounds.hpp"
#include "runtime/deferred_frees.hpp"
#include "runtime/pools.hpp"
#include "runtime/pressure_hooks.hpp"
#include "runtime/recording/heap_recorder.hpp"
#include "runtime/strategy_choice.hpp"
#include "runtime/tracked_memory.hpp"

namespace snug {

// As a stream argument: all work queued on the device.
inline StreamHandle any_stream() {
  return to_pointer(unlimited);
}

// What the heaps of one allocator share.
struct Services {
  AddressBook& book;
  PressureHooks& hooks;
  DeferredFrees& deferred;
  Pools& pools;
  // Trims the other heaps that draw on the same memory, if they keep at least this much.
  std::function<void(const DeviceAllocator&, std::size_t)> trim_rivals;
};

struct Limits {
  std::size_t hard = unlimited;
  std::size_t memory = unlimited;
  std::size_t cache = unlimited;
  std::size_t release_threshold = unlimited;
  std::size_t wired = 0;
};

struct LiveBuffer : Span {
  std::size_t capacity = 0;
};

// Where a buffer must lie. By default in the pool of its stream's capture or its thread, if any.
struct Placement {
  PoolId pool = no_pool;
  Address address = 0;
};

struct TagInfo {
  bool known = false;
  bool asleep = false;
  std::size_t live = 0;
  std::size_t held = 0;
  std::size_t saved = 0;
};

// The heap of one kind on one device behind its lock, with the limits and the steps for short
// memory.
class DeviceAllocator {
 public:
  using Clock = std::chrono::steady_clock;

  DeviceAllocator(Backend& backend, int index, Kind kind, const Settings& settings,
                  const Services& services);
  ~DeviceAllocator();
  DeviceAllocator(const DeviceAllocator&) = delete;
  DeviceAllocator& operator=(const DeviceAllocator&) = delete;

  // Null for zero bytes. With `for_host`, no queued work is using the memory, not even on `stream`.
  void* allocate(std::size_t size, StreamHandle stream, std::size_t alignment = min_alignment,
                 bool for_host = false, const Placement& placement = {}) {
    const bool usual = alignment <= min_alignment && (alignment & (alignment - 1)) == 0 &&
                       alignment != 0 && !for_host && placement.pool == no_pool &&
                       placement.address == 0;
    return usual ? allocate_usual(size, stream)
                 : allocate_any(size, stream, alignment, for_host, placement);
  }
  void free(void* pointer, StreamHandle stream);
  // False if the pointer is no live buffer here.
  bool try_free(void* pointer, StreamHandle stream);
  // The same on the stream that allocated the buffer, which other streams may be using unannounced.
  bool try_free_warily(void* pointer);
  [[noreturn]] void refuse_to_free(void* pointer);
  // Frees on the stream that allocated the buffer, for callers that can only repeat its handle.
  // That may by now be capturing, recycled, or another thread's stream. If the driver refuses the
  // handle, this frees without it and then throws.
  void free_as_allocated(void* pointer, StreamHandle stream);
  // The same with no handle at all, or if any `devices` are given, after all work on each of them.
  // There is no caller to try again, so after a driver's error it tries once more. If it throws,
  // the buffer is still live.
  void free_in_background(void* pointer, std::span<Streams* const> devices = {});

  // As in Heap.
  void record_stream(void* pointer, StreamHandle stream);
  void record_device(void* pointer, Streams& device, bool capturing);  // All its streams.
  void prepare_work(void* pointer, const Stream& stream, Streams& device);
  void record_work(void* pointer, const Stream& stream, Streams& device);
  [[nodiscard]] std::optional<LiveBuffer> buffer_around(Address address);

  // An attached stream must be detached before it is destroyed. Detaching works even if it throws.
  Attachment attach(StreamHandle stream);
  void attach(const Attachment& attachment);
  void detach(StreamHandle stream, bool may_call_driver = true);

  // As in Heap.
  void begin_capture(const Capture& capture);
  void end_capture(const Capture& capture);
  void release_pool(PoolId pool);
  Secret export_buffer(void* pointer, const Secret& fresh);
  Backing hold_for_import(Address address, const Secret& secret, HoldId id);
  void drop_hold(HoldId id);

  // The steps of sleep, in order, as in Sleeper. The first closes each pool that is awake, once
  // `note` has returned for it. A released pool may be gone by any later step, which then does
  // nothing.
  void close_for_sleep(std::string_view tag, const std::function<void(PoolId)>& note);
  std::size_t plan_sleep(PoolId pool, bool keep_contents);
  void sleep(PoolId pool, void* store);
  void wake(PoolId pool, void* store);
  void undo_wake(PoolId pool);
  void open_after_sleep(PoolId pool);
  void add_tag_info(std::string_view tag, TagInfo& info);

  // Lets another device use all memory of this heap, now and later. False if it cannot.
  bool open_to(Device& accessor, int accessor_index);

  // Waits for the frees so far if need be, and releases memory until at most `keep` bytes are
  // cached.
  void trim(std::size_t keep);
  // A trim of everything, for a request that is short. Not the program's doing, so not recorded.
  void make_room();
  // Releases what is idle, if every call of this since `now - period` found the heap untouched.
  void reclaim_if_unused(Clock::time_point now, Clock::duration period);
  // These return the old value.
  std::size_t set_hard_limit(std::size_t limit);
  std::size_t set_memory_limit(std::size_t limit);
  std::size_t set_cache_limit(std::size_t limit);
  std::size_t set_release_threshold(std::size_t threshold);
  std::size_t set_wired_limit(std::size_t limit);
  Limits limits();
  std::size_t wired();

  Stats stats();
  Counts counts();
  void reset_peaks();
  void reset_totals();
  void add_observer(Observers::Key key, Observer observer);
  bool remove_observer(Observers::Key key);
  void describe(const Observer& observer);
  void start_recording(recording::Recorder& recorder);
  void stop_recording();
  void verify();
  // The last checks of the `debug` setting. They do nothing if the lock does not come free.
  void inspect();
  void list_leaks(const std::set<Address>& excused);
  // As Heap::close.
  void close();

  // For holding the heap still across a fork.
  TurnLock& mutex() { return mutex_; }

  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] Memory& memory() const { return device_.memory(kind_); }
  [[nodiscard]] int index() const { return index_; }
  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] const StrategyChoice& strategy() const { return strategy_; }

 private:
  using Lock = std::unique_lock<TurnLock>;

  // This and the two `try_free` take the heap's quick way if they can, and else the next three.
  void* allocate_usual(std::size_t size, StreamHandle stream);
  bool free_quickly(void* pointer, std::optional<StreamId> stream, StreamHandle handle);
  [[gnu::noinline]] void* allocate_any(std::size_t size, StreamHandle stream, std::size_t alignment,
                                       bool for_host, const Placement& placement);
  [[gnu::noinline]] bool try_free_any(void* pointer, StreamHandle stream);
  [[gnu::noinline]] bool try_free_any_warily(void* pointer);

  Block* live_block(void* pointer, const char* action);
  [[noreturn]] void refuse_pointer(void* pointer, const char* action);
  Stream user_of(Block* block, Stream stream, const char* action);
  // From a pool, or for a capture.
  void* allocate_apart(Lock& lock, Request request, Address address);
  Arena& open_pool(PoolId id);
  PoolId pool_of_capture(PoolId named);
  Sleeper* sleeper_of(PoolId pool);

  void watch_for_asan();
  // For as long as the heap itself touches that pool's memory, or all, or has given it back.
  void hide_from_asan(std::optional<PoolId> pool);
  void show_to_asan(PoolId pool);

  // May return without the lock.
  Address allocate_somehow(Lock& lock, const Request& request);
  // Zero if memory is short.
  Address allocate_at_pace(Lock& lock, const Request& request);
  Address allocate_when_short(Lock& lock, const Request& request);
  std::size_t lack_on_device(std::size_t size);
  Address allocate_after_waiting(Lock& lock, const Request& request);
  // Waits for one more of the frees up to `tick`, without the lock. False if none is left.
  bool wait_for_a_free(Lock& lock, Tick tick);
  void wait_for_frees(Lock& lock) {
    for (const Tick now = heap_.now(); wait_for_a_free(lock, now);) {
    }
  }
  [[noreturn]] void out_of_memory(const Request& request, std::string refusal);

  std::size_t kept() { return heap_.kept(); }
  // What no trim can give back.
  std::size_t needed() { return heap_.stats().held.all.current() - kept(); }
  bool keeps_too_much() {
    return (most_kept_ != unlimited && heap_.stats().kept() > most_kept_ && kept() > most_kept_) ||
           heap_.stats().held.all.current() > heap_.limits().soft;
  }
  void update_most_kept() { most_kept_ = poison_ ? 0 : std::min(cache_limit_, release_threshold_); }
  [[gnu::noinline]] void after_free(Lock& lock);
  void shrink(Lock& lock, std::size_t keep);

  Device& device_;
  Streams& streams_;
  const int index_;
  const Kind kind_;
  const std::string label_;
  const Services services_;
  TrackedMemory memory_;
  const StrategyChoice strategy_;
  const std::unique_ptr<AsanBounds> asan_;  // Null unless AddressSanitizer watches this memory.
  const std::unique_ptr<Poison> poison_;    // Null without the `debug` setting.
  std::size_t largest_request_ = max_bytes;

  // On a cache line of its own, so that waiters do not slow the holder down.
  alignas(64) TurnLock mutex_;  // Guards what follows, and `memory_`.
  alignas(64) std::optional<recording::HeapRecorder> recorder_;
  Heap heap_;
  std::size_t cache_limit_ = unlimited;
  std::size_t release_threshold_ = unlimited;
  std::size_t most_kept_ = unlimited;  // A free that leaves more has more to do.
  std::uint64_t uses_seen_ = 0;
  Clock::time_point unused_since_;
};

Stream identify_capturing(StreamHandle handle, const StreamIdentity& identity);

inline Stream identify(Streams& streams, StreamHandle handle) {
  if (handle == nullptr) return {};
  if (handle == any_stream()) return {.id = any_stream_id};
  const StreamIdentity identity = streams.identify(handle);
  if (identity.capturing) [[unlikely]] {
    return identify_capturing(handle, identity);
  }
  return {handle, identity.id, identity.per_thread, identity.recyclable};
}

// For an `action`, such as "copy", that needs one stream whose work runs now.
inline Stream identify_real(Streams& streams, StreamHandle handle, const char* action) {
  if (handle == any_stream()) {
    fail(Cause::invalid_argument, "cannot {} with SNUG_STREAM_ANY; name one stream", action);
  }
  const Stream stream = identify(streams, handle);
  if (stream.capturing) {
    fail(Cause::unsupported, "cannot {} on a stream that is capturing a graph", action);
  }
  return stream;
}

}  // namespace snug
