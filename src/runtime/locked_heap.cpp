#include "runtime/locked_heap.hpp"

#include <bit>

#include "base/asan.hpp"
#include "base/text.hpp"
#include "runtime/slow_path.hpp"
#include "runtime/stacks/stacks.hpp"
#include "runtime/stream_watcher.hpp"

namespace snug {
namespace {

// False for a stream that takes more than its id to deal with.
bool is_ordinary(Streams& streams, StreamHandle handle, StreamId& id) {
  if (handle == nullptr) return true;
  if (handle == any_stream()) return false;
  const StreamIdentity identity = streams.identify(handle);
  id = identity.id;
  return !identity.capturing && !identity.per_thread && !identity.recyclable;
}

}  // namespace

LockedHeap::LockedHeap(Backend& backend, int index, Kind kind, const Settings& settings,
                       Services services)
    : backend_(backend),
      device_(backend.device(index)),
      streams_(device_.streams()),
      index_(index),
      kind_(kind),
      label_(fmt::format("{} device {}{}", backend.name(), index,
                         kind == Kind::device ? "" : fmt::format(" ({} memory)", name_of(kind)))),
      services_(services),
      memory_(device_.memory(kind), services.book, *this),
      strategy_(choose_strategy(settings.strategy, kind, memory_.traits())),
      poison_(settings.debug ? std::make_unique<Poison>(device_, kind, label_,
                                                        asan::present() && !backend.has_driver())
                             : nullptr),
      heap_(memory_, streams_, strategy_.name, poison_.get()),
      cache_limits_(settings.debug) {
  heap_.list_hot(hot_lines_);
  if (kind != Kind::device) heap_.devices = [&backend] { return devices_in_use(backend); };
  const std::size_t total = std::min(memory_.info().total, max_bytes);
  if (!memory_.traits().can_oversubscribe) largest_request_ = total;
  largest_fast_ = largest_request_;
  // Elsewhere the driver refuses when memory is short, and the cache is given up then. Managed and
  // host memory are promised freely, and a cache of single buffers is of little use to other sizes.
  const bool unchecked =
      strategy_.name == StrategyName::buffers || memory_.traits().host_accessible;
  const Amount usual = unchecked ? Amount::share(0.8) : unlimited;
  heap_.limits = is_pinned(kind) ? Bounds{usual.of(total), settings.pinned_limit.of(total)}
                                 : Bounds{settings.memory_limit.value_or(usual).of(total),
                                          settings.hard_limit.of(total)};
  cache_limits_.set(settings.cache_limit.of(total), settings.release_threshold.of(total));
  memory_.set_wired_limit(settings.wired_limit.of(total));
  if (!settings.stacks) return;
  heap_.stacks = std::make_unique<BufferStacks>();
  heap_.observers.add({0, to_address(heap_.stacks.get())},
                      std::bind_front(&BufferStacks::observe, heap_.stacks.get()));
}

// Takes the lock for a step of the fast path, which must release it.
template <typename Step>
auto LockedHeap::with_fast_lock(const Step& step) {
  if (mutex_.contended()) [[unlikely]] {
    return step(&lock_among_threads());
  }
  mutex_.lock();
  return step(nullptr);
}

ThreadCache& LockedHeap::lock_among_threads() {
  mutex_.lock_from_afar();
  hot_lines_.prefetch();
  mutex_.review_contention();
  return heap_.thread_caches.own();
}

// The three fast functions are each compiled in one piece.
[[gnu::flatten]] void* LockedHeap::allocate_fast(std::size_t size, StreamHandle stream) {
  if (size != 0 && size <= largest_fast_.load(std::memory_order_relaxed) &&
      services_.pools.current() == no_pool) [[likely]] {
    if (StreamId id = default_stream_id; is_ordinary(streams_, stream, id)) [[likely]] {
      const Address address = with_fast_lock([&](ThreadCache* cache) {
        const std::scoped_lock lock(std::adopt_lock, mutex_);
        return heap_.allocate_fast(size, id, cache);
      });
      if (address != 0) [[likely]] {
        return to_pointer(address);
      }
    } else if (stream == any_stream()) {
      const std::scoped_lock lock(mutex_);
      if (const Address address = heap_.allocate_idle_fast(size)) return to_pointer(address);
    }
  }
  return allocate_slow(size, stream, min_alignment, false, {});
}

[[gnu::flatten]] bool LockedHeap::try_free(void* pointer, StreamHandle stream) {
  StreamId id = default_stream_id;
  if (is_ordinary(streams_, stream, id) && free_fast(pointer, id, stream)) [[likely]] {
    return true;
  }
  return free_slow(pointer, stream);
}

[[gnu::flatten]] bool LockedHeap::try_free_device_synced(void* pointer) {
  return free_fast(pointer, std::nullopt, nullptr) || free_slow(pointer, std::nullopt);
}

bool LockedHeap::free_fast(void* pointer, std::optional<StreamId> stream, StreamHandle handle) {
  return with_fast_lock([&](ThreadCache* cache) {
    std::unique_lock lock(mutex_, std::adopt_lock);
    if (!heap_.free_fast(to_address(pointer), stream, handle, cache)) [[unlikely]] {
      return false;
    }
    if (cache_limits_.exceeded_by(heap_)) [[unlikely]] {
      lock.release();
      HeapLock heap(*this, std::adopt_lock);
      enforce_limits(heap);
    }
    return true;
  });
}

void* LockedHeap::allocate_slow(std::size_t size, StreamHandle stream, std::size_t alignment,
                                bool for_host, const Placement& placement) {
  if (!std::has_single_bit(alignment) || alignment > max_alignment) {
    fail(Cause::invalid_argument, "alignment {} is not a power of two of at most {}", alignment,
         format_size(max_alignment));
  }
  if (size == 0) return nullptr;
  const Order on_device = stream == any_stream() ? Order::idle : Order::stream;
  const Request request{size,
                        std::max(alignment, min_alignment),
                        identify(streams_, stream),
                        for_host ? Order::host : on_device,
                        placement.pool,
                        heap_.stacks ? current_stack() : nullptr};
  if (const StreamWatcher watcher = stream_watcher;
      watcher != nullptr && !request.stream.capturing) {
    watcher(services_.book, request.stream.handle);
  }
  if (services_.book.has_lost_any()) services_.reclaimer.yield_lost_addresses();
  HeapLock heap(*this);
  if (is_closed()) recover_from_reset(heap);
  if (minus_or_zero(size, heap_.overflow.limit) > std::min(largest_request_, heap_.limits.hard) ||
      size > max_bytes) {
    out_of_memory(heap, request);
  }
  return to_pointer(serve(heap, request, placement.address));
}

void LockedHeap::recover_from_reset(HeapLock& heap) {
  wait_for_frees(heap);
  heap_.trim(0);
  memory_.finish_releases();
  if (memory_.has_lost_any()) {
    fail(Cause::unsupported,
         "cannot allocate on {}: a reset of the device has destroyed its buffers; free them first, "
         "and release their pools",
         label_);
  }
  largest_fast_ = largest_request_;
}

void LockedHeap::free(void* pointer, StreamHandle stream) {
  if (pointer != nullptr && !try_free(pointer, stream))
    HeapLock(*this).refuse_pointer(pointer, "free");
}

bool LockedHeap::free_slow(void* pointer, std::optional<StreamHandle> stream) {
  const Stream freeing = identify(streams_, stream.value_or(nullptr));
  HeapLock heap(*this);
  Block* block = heap_.live.table.find(to_address(pointer));
  if (block == nullptr) return false;
  stream ? heap_.free(block, heap.user_of(block, freeing, "free"))
         : heap_.free_device_synced(block);
  enforce_limits(heap);
  return true;
}

bool LockedHeap::try_free_unused(void* pointer) {
  if (kind_ == Kind::device) return try_free_device_synced(pointer);
  HeapLock heap(*this);
  Block* block = heap_.live.table.find(to_address(pointer));
  if (block == nullptr) return false;
  heap_.free_unused(block);
  enforce_limits(heap);
  return true;
}

void LockedHeap::free_on_own_stream(void* pointer, StreamHandle stream) {
  if (stream == nullptr && free_fast(pointer, default_stream_id, nullptr)) return;
  HeapLock heap(*this);
  Block* block = heap.live_block(pointer, "free");
  undo_on_failure(
      [&] {
        const StreamIdentity identity =
            stream == nullptr ? StreamIdentity{} : streams_.identify(stream);
        std::optional<Stream> live;
        if (!identity.capturing) live = {stream, identity.id, false, identity.recyclable};
        heap_.free_on_own_stream(block, live);
      },
      [&] { heap_.free_on_own_stream(block); });
  enforce_limits(heap);
}

void LockedHeap::free_in_background(void* pointer, std::span<Streams* const> devices) {
  HeapLock heap(*this);
  Block* block = heap.live_block(pointer, "free");
  for (Streams* device : devices) {
    if (device != &streams_) heap_.record_name(block, StreamName::all_of(*device));
  }
  const auto free_after_all = [&] { heap_.free(block, {.id = any_stream_id}); };
  try {
    devices.empty() ? heap_.free_on_own_stream(block) : free_after_all();
  } catch (const Failure& failure) {
    report(failure);
    free_after_all();
  }
  report_on_failure([&] { enforce_limits(heap); });
}

Stats LockedHeap::stats() {
  return HeapLock(*this)->stats;
}

Bounds LockedHeap::limits() {
  return HeapLock(*this)->limits;
}

}  // namespace snug
