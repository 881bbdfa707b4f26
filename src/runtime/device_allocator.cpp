#include "runtime/device_allocator.hpp"

#include <bit>
#include <utility>

#include "base/text.hpp"
#include "runtime/shortage.hpp"

namespace snug {

DeviceAllocator::DeviceAllocator(Backend& backend, int index, const Settings& settings,
                                 AddressBook& book, PressureHooks& hooks)
    : device_(backend.device(index)),
      streams_(device_.streams()),
      index_(index),
      label_(fmt::format("{} device {}", backend.name(), index)),
      total_(std::min(device_.memory().info().total, max_bytes)),
      book_(book),
      hooks_(hooks),
      memory_(device_.memory(), book, index),
      heap_(memory_, streams_),
      release_threshold_(settings.release_threshold) {
  heap_.set_limit(settings.hard_limit);
}

void* DeviceAllocator::allocate(std::size_t size, StreamHandle stream, std::size_t alignment) {
  if (!std::has_single_bit(alignment) || alignment > max_alignment) [[unlikely]] {
    fail(Cause::invalid_argument, "alignment {} is not a power of two of at most {}", alignment,
         format_size(max_alignment));
  }
  if (size == 0) return nullptr;
  const Request request{size, std::max(alignment, min_alignment),
                        identify_real(stream, "allocate")};
  Lock lock(mutex_);
  if (size > total_ || size > heap_.limit()) [[unlikely]] {
    out_of_memory(size, {});
  }
  const Address address = heap_.allocate(request);
  return to_pointer(address != 0 ? address : allocate_when_short(lock, request));
}

void DeviceAllocator::free(void* pointer, StreamHandle stream) {
  if (pointer == nullptr) return;
  const Stream freeing = identify(stream, "free");
  const Lock lock(mutex_);
  heap_.free(live_block(pointer, "free"), freeing);
  release_excess();
}

void DeviceAllocator::free_as_allocated(void* pointer, StreamHandle stream) {
  const Lock lock(mutex_);
  Block* block = live_block(pointer, "free");
  const auto free_without_handle = [&] { heap_.free_as_allocated(block, {.id = any_stream_id}); };
  undo_on_failure(
      [&] {
        const StreamIdentity identity =
            stream == nullptr ? StreamIdentity{} : streams_.identify(stream);
        if (identity.capturing) {
          free_without_handle();
        } else {
          heap_.free_as_allocated(block, {stream, identity.id});
        }
      },
      free_without_handle);
  release_excess();
}

void DeviceAllocator::record_stream(void* pointer, StreamHandle stream) {
  if (pointer == nullptr) return;
  const Stream user = identify(stream, "record a buffer");
  const Lock lock(mutex_);
  heap_.record_stream(live_block(pointer, "record a stream for"), user);
}

void DeviceAllocator::attach(StreamHandle stream) {
  const Stream attached = identify_real(stream, "attach");
  if (attached.per_thread) {
    fail(Cause::invalid_argument,
         "cannot attach the per-thread default stream: it is another stream on each thread");
  }
  const Lock lock(mutex_);
  heap_.attach(attached);
}

void DeviceAllocator::detach(StreamHandle stream) {
  const Lock lock(mutex_);
  heap_.detach(stream);
}

void DeviceAllocator::close() {
  const Lock lock(mutex_);
  heap_.close();
}

void DeviceAllocator::trim(std::size_t keep) {
  Lock lock(mutex_);
  const Tick now = heap_.now();
  const Stats& stats = heap_.stats();
  do {
    heap_.trim(keep);
  } while (stats.cached() + stats.pending() > keep && wait_for_a_free(lock, now));
  heap_.trim(keep);
}

std::size_t DeviceAllocator::set_hard_limit(std::size_t limit) {
  Lock lock(mutex_);
  const Stats& stats = heap_.stats();
  const Tick now = heap_.now();
  const auto fits = [&] {
    if (stats.held.all.current() > limit) {
      heap_.collect();
      heap_.release(minus_or_zero(limit, stats.active.all.current()));
    }
    return stats.held.all.current() <= limit;
  };
  bool may_fit = stats.allocated.all.current() <= limit;
  while (may_fit && !fits()) may_fit = wait_for_a_free(lock, now);
  if (stats.allocated.all.current() > limit || !fits()) {
    fail(Cause::invalid_argument,
         "cannot set the hard limit of {} to {}: live buffers need more ({} live, {} held)", label_,
         format_size(limit), format_size(stats.live.all.current()),
         format_size(stats.held.all.current()));
  }
  const std::size_t old = heap_.limit();
  heap_.set_limit(limit);
  return old;
}

std::size_t DeviceAllocator::set_release_threshold(std::size_t threshold) {
  const Lock lock(mutex_);
  if (heap_.stats().cached() > threshold) heap_.release(threshold);
  return std::exchange(release_threshold_, threshold);
}

Stats DeviceAllocator::stats() {
  const Lock lock(mutex_);
  return heap_.stats();
}

Counts DeviceAllocator::counts() {
  const Lock lock(mutex_);
  return heap_.stats().counts;
}

void DeviceAllocator::reset_peaks() {
  const Lock lock(mutex_);
  heap_.stats().reset_peaks();
}

void DeviceAllocator::reset_totals() {
  const Lock lock(mutex_);
  heap_.stats().reset_totals();
}

void DeviceAllocator::verify() {
  const Lock lock(mutex_);
  heap_.verify();
}

inline Stream DeviceAllocator::identify(StreamHandle handle, const char* action) {
  if (handle == nullptr) return {};
  if (handle == any_stream()) return {.id = any_stream_id};
  const StreamIdentity identity = streams_.identify(handle);
  if (identity.capturing) [[unlikely]] {
    fail(Cause::unsupported, "cannot {} on a stream that is capturing a graph", action);
  }
  return {handle, identity.id, identity.per_thread};
}

inline Stream DeviceAllocator::identify_real(StreamHandle handle, const char* action) {
  if (handle == any_stream()) [[unlikely]] {
    fail(Cause::invalid_argument, "cannot {} with SNUG_STREAM_ANY; name one stream", action);
  }
  return identify(handle, action);
}

inline Block* DeviceAllocator::live_block(void* pointer, const char* action) {
  const Address address = to_address(pointer);
  if (Block* block = heap_.find_live(address)) [[likely]] {
    return block;
  }
  if (const Block* block = heap_.find_live_around(address)) {
    fail(Cause::invalid_pointer,
         "cannot {} {}: it lies {} bytes inside the live buffer at {}; it is an interior pointer, "
         "or was freed already",
         action, pointer, address - block->address, to_pointer(block->address));
  }
  if (book_.device_of(address) == index_) {
    fail(Cause::invalid_pointer, "cannot {} {}: it was freed already (double free)", action,
         pointer);
  }
  fail(Cause::invalid_pointer, "cannot {} {}: it is no live buffer of this allocator on {}", action,
       pointer, label_);
}

Address DeviceAllocator::allocate_when_short(Lock& lock, const Request& request) {
  Address address = allocate_after_waiting(lock, request);
  if (address != 0) return address;
  lock.unlock();
  const bool relieved = hooks_.run(index_, request.size, [&] {
    Lock again(mutex_);
    address = heap_.allocate(request);
    if (address == 0) address = allocate_after_waiting(again, request);
    return address != 0;
  });
  if (relieved) return address;

  // Other threads went on freeing meanwhile. Holding the lock through these waits makes the answer
  // final: no memory is then free that the request could have had.
  lock.lock();
  for (const Tick now = heap_.now();;) {
    const auto event = heap_.next_wait(now);
    address = heap_.allocate(request);
    if (address != 0) return address;
    if (!event) out_of_memory(request.size, heap_.refusal());
    event->wait();
  }
}

Address DeviceAllocator::allocate_after_waiting(Lock& lock, const Request& request) {
  for (const Tick now = heap_.now();;) {
    const bool waited = wait_for_a_free(lock, now);
    const Address address = heap_.allocate(request);
    if (address != 0 || !waited) return address;
  }
}

bool DeviceAllocator::wait_for_a_free(Lock& lock, Tick tick) {
  const auto event = heap_.next_wait(tick);
  if (!event) return false;
  lock.unlock();
  // The heap counts an event's owners under the lock, so ours must let go under it too.
  undo_on_failure([&] { event->wait(); }, [&] { lock.lock(); });
  lock.lock();
  return true;
}

inline void DeviceAllocator::release_excess() {
  if (heap_.stats().cached() <= release_threshold_) [[likely]] {
    return;
  }
  try {
    heap_.release(release_threshold_);
  } catch (const std::exception& error) {
    fail(Cause::driver, "the buffer was freed, but releasing cache failed: {}", error.what());
  }
}

void DeviceAllocator::out_of_memory(std::size_t size, std::string refusal) {
  ++heap_.stats().counts.out_of_memory;
  const Shortage shortage{label_,        size,           heap_.stats(),
                          heap_.limit(), memory_.info(), std::move(refusal)};
  throw Failure(Cause::out_of_memory, explain(shortage));
}

}  // namespace snug
