#include "runtime/device_allocator.hpp"

#include <bit>
#include <utility>

#include "base/text.hpp"
#include "runtime/shortage.hpp"

namespace snug {
namespace {

// Takes the lock again however the wait ends: the heap counts an event's owners under the lock, so
// the caller must let go of its event under it too.
template <typename Wait>
void without(std::unique_lock<TurnLock>& lock, const Wait& wait) {
  lock.unlock();
  undo_on_failure(wait, [&] { lock.lock(); });
  lock.lock();
}

}  // namespace

// Most drivers do not tell a capturing stream's id, so one is made of its handle.
Stream identify_capturing(StreamHandle handle, const StreamIdentity& identity) {
  constexpr StreamId made_up = StreamId{1} << 62;
  thread_local const char own_stream = 0;
  const bool told = identity.id != default_stream_id && !identity.recyclable;
  const StreamId id = made_up | to_address(identity.per_thread ? &own_stream : handle);
  return {.handle = handle, .id = told ? identity.id : id, .capturing = true};
}

DeviceAllocator::DeviceAllocator(Backend& backend, int index, Kind kind, const Settings& settings,
                                 const Services& services)
    : device_(backend.device(index)),
      streams_(device_.streams()),
      index_(index),
      kind_(kind),
      label_(fmt::format("{} device {}{}", backend.name(), index,
                         kind == Kind::device ? "" : fmt::format(" ({} memory)", name_of(kind)))),
      services_(services),
      memory_(device_.memory(kind), services.book, *this),
      strategy_(choose_strategy(settings.strategy, kind, memory_.traits())),
      asan_(asan::present() && !backend.has_driver() ? std::make_unique<AsanBounds>() : nullptr),
      poison_(settings.debug ? std::make_unique<Poison>(device_, kind, label_, asan_ != nullptr)
                             : nullptr),
      heap_(memory_, streams_, strategy_.name, poison_.get()) {
  watch_for_asan();
  const std::size_t total = std::min(memory_.info().total, max_bytes);
  if (!memory_.traits().can_oversubscribe) largest_request_ = total;
  // Elsewhere the driver refuses when memory is short, and the cache is given up then. Managed and
  // host memory are promised freely, and a cache of single buffers is of little use to other sizes.
  const bool unchecked =
      strategy_.name == StrategyName::buffers || memory_.traits().host_accessible;
  const Amount usual = unchecked ? Amount::share(0.8) : unlimited;
  heap_.limits() = is_pinned(kind) ? Bounds{usual.of(total), settings.pinned_limit.of(total)}
                                   : Bounds{settings.memory_limit.value_or(usual).of(total),
                                            settings.hard_limit.of(total)};
  cache_limit_ = settings.cache_limit.of(total);
  release_threshold_ = settings.release_threshold.of(total);
  update_most_kept();
  memory_.set_wired_limit(settings.wired_limit.of(total));
}

DeviceAllocator::~DeviceAllocator() {
  report_on_failure([&] { close(); });
}

void* DeviceAllocator::allocate_any(std::size_t size, StreamHandle stream, std::size_t alignment,
                                    bool for_host, const Placement& placement) {
  if (!std::has_single_bit(alignment) || alignment > max_alignment) {
    fail(Cause::invalid_argument, "alignment {} is not a power of two of at most {}", alignment,
         format_size(max_alignment));
  }
  if (size == 0) return nullptr;
  const Request request{size, std::max(alignment, min_alignment), identify(streams_, stream),
                        for_host || stream == any_stream(), placement.pool};
  Lock lock(mutex_);
  if (size > largest_request_ || size > heap_.limits().hard) {
    out_of_memory(request, {});
  }
  if (request.stream.capturing || placement.pool != no_pool || placement.address != 0 ||
      (kind_ == Kind::device && services_.pools.current() != no_pool)) {
    return allocate_apart(lock, request, placement.address);
  }
  return to_pointer(allocate_somehow(lock, request));
}

void DeviceAllocator::free(void* pointer, StreamHandle stream) {
  if (pointer != nullptr && !try_free(pointer, stream)) refuse_to_free(pointer);
}

void DeviceAllocator::refuse_to_free(void* pointer) {
  const Lock lock(mutex_);
  refuse_pointer(pointer, "free");
}

bool DeviceAllocator::try_free_any(void* pointer, StreamHandle stream) {
  const Stream freeing = identify(streams_, stream);
  Lock lock(mutex_);
  Block* block = heap_.find_live(to_address(pointer));
  if (block == nullptr) return false;
  heap_.free(block, freeing.capturing ? user_of(block, freeing, "free") : freeing);
  if (keeps_too_much()) after_free(lock);
  return true;
}

bool DeviceAllocator::try_free_any_warily(void* pointer) {
  Lock lock(mutex_);
  Block* block = heap_.find_live(to_address(pointer));
  if (block == nullptr) return false;
  heap_.free_warily(block);
  if (keeps_too_much()) after_free(lock);
  return true;
}

// A capturing stream that is to count as a user of the block.
Stream DeviceAllocator::user_of(Block* block, Stream stream, const char* action) {
  heap_.admit(stream, action);
  heap_.hold_for_graphs(block);
  return stream;
}

void DeviceAllocator::free_as_allocated(void* pointer, StreamHandle stream) {
  if (stream == nullptr && free_quickly(pointer, default_stream_id, nullptr)) return;
  Lock lock(mutex_);
  Block* block = live_block(pointer, "free");
  undo_on_failure(
      [&] {
        const StreamIdentity identity =
            stream == nullptr ? StreamIdentity{} : streams_.identify(stream);
        std::optional<Stream> live;
        if (!identity.capturing) live = {stream, identity.id, false, identity.recyclable};
        heap_.free_as_allocated(block, live);
      },
      [&] { heap_.free_as_allocated(block, {}); });
  if (keeps_too_much()) after_free(lock);
}

void DeviceAllocator::free_in_background(void* pointer, std::span<Streams* const> devices) {
  Lock lock(mutex_);
  Block* block = live_block(pointer, "free");
  for (Streams* device : devices) {
    if (device != &streams_) heap_.record_name(block, StreamName::all_of(*device));
  }
  const auto free_after_all = [&] { heap_.free(block, {.id = any_stream_id}); };
  try {
    devices.empty() ? heap_.free_as_allocated(block, {}) : free_after_all();
  } catch (const Failure& failure) {
    report(failure);
    free_after_all();
  }
  if (keeps_too_much()) report_on_failure([&] { after_free(lock); });
}

void DeviceAllocator::record_stream(void* pointer, StreamHandle stream) {
  if (pointer == nullptr) return;
  const Stream user = identify(streams_, stream);
  const Lock lock(mutex_);
  Block* block = live_block(pointer, "record a stream for");
  heap_.record_stream(block, user.capturing ? user_of(block, user, "record a buffer") : user);
}

void DeviceAllocator::record_device(void* pointer, Streams& device, bool capturing) {
  const Lock lock(mutex_);
  Block* block = live_block(pointer, "record a stream for");
  if (capturing) {
    if (heap_.captures().empty()) refuse_capturing("record a buffer");
    heap_.hold_for_graphs(block);
  }
  heap_.record_name(block, StreamName::all_of(device));
}

void DeviceAllocator::prepare_work(void* pointer, const Stream& stream, Streams& device) {
  const Lock lock(mutex_);
  heap_.prepare_work(live_block(pointer, "use"), stream, device);
}

void DeviceAllocator::record_work(void* pointer, const Stream& stream, Streams& device) {
  const Lock lock(mutex_);
  heap_.record_work(live_block(pointer, "use"), stream, device);
}

std::optional<LiveBuffer> DeviceAllocator::buffer_around(Address address) {
  const Lock lock(mutex_);
  const Block* block = heap_.find_live_around(address);
  if (block == nullptr || address - block->address >= block->requested) return {};
  return LiveBuffer{{block->address, block->requested}, block->size};
}

Attachment DeviceAllocator::attach(StreamHandle stream) {
  const Stream given = identify_real(streams_, stream, "attach");
  if (given.per_thread) {
    fail(Cause::invalid_argument,
         "cannot attach the per-thread default stream: it is another stream on each thread");
  }
  Streams& owner = stream == nullptr ? streams_ : streams_.owner(stream);
  const Attachment attachment{{given.id, &owner}, stream, given.recyclable};
  attach(attachment);
  return attachment;
}

void DeviceAllocator::attach(const Attachment& attachment) {
  const Lock lock(mutex_);
  heap_.attach(attachment);
}

void DeviceAllocator::detach(StreamHandle stream, bool may_call_driver) {
  const Lock lock(mutex_);
  heap_.detach(stream, may_call_driver);
}

void DeviceAllocator::close() {
  const Lock lock(mutex_);
  if (heap_.closed()) return;
  hide_from_asan({});
  heap_.close();
}

bool DeviceAllocator::open_to(Device& accessor, int accessor_index) {
  const Lock lock(mutex_);
  if (memory_.has_peer(accessor_index)) return true;
  if (!accessor.can_access(index_)) return false;
  try {
    accessor.enable_access(index_);
  } catch (const Failure& failure) {
    // A device can have only so many peers.
    if (failure.cause() == Cause::unsupported) return false;
    throw;
  }
  memory_.add_peer(accessor_index);
  return true;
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

void DeviceAllocator::add_observer(Observers::Key key, Observer observer) {
  const Lock lock(mutex_);
  heap_.observers().add(key, std::move(observer));
}

bool DeviceAllocator::remove_observer(Observers::Key key) {
  const Lock lock(mutex_);
  return heap_.observers().remove(key);
}

void DeviceAllocator::describe(const Observer& observer) {
  const Lock lock(mutex_);
  heap_.describe(observer);
}

void DeviceAllocator::start_recording(recording::Recorder& recorder) {
  const Lock lock(mutex_);
  const recording::HeapFacts facts{
      index_, kind_, memory_.info().total, heap_.limits().hard, strategy_.name, device_.name()};
  heap_.observers().set_journal(nullptr);
  heap_.begin_journal(recorder_.emplace(recorder, facts));
}

void DeviceAllocator::stop_recording() {
  const Lock lock(mutex_);
  heap_.observers().set_journal(nullptr);
  recorder_.reset();
}

void DeviceAllocator::verify() {
  const Lock lock(mutex_);
  heap_.verify();
}

Block* DeviceAllocator::live_block(void* pointer, const char* action) {
  Block* block = heap_.find_live(to_address(pointer));
  if (block == nullptr) {
    refuse_pointer(pointer, action);
  }
  return block;
}

void DeviceAllocator::refuse_pointer(void* pointer, const char* action) {
  const Address address = to_address(pointer);
  if (const Block* block = heap_.find_live_around(address)) {
    fail(Cause::invalid_pointer,
         "cannot {} {}: it lies {} bytes inside the live buffer at {}; it is an interior pointer, "
         "or was freed already",
         action, pointer, address - block->address, to_pointer(block->address));
  }
  if (services_.book.owner_of(address) == this) {
    fail(Cause::invalid_pointer, "cannot {} {}: it was freed already (double free)", action,
         pointer);
  }
  fail(Cause::invalid_pointer, "cannot {} {}: it is no live buffer of this allocator on {}", action,
       pointer, label_);
}

Address DeviceAllocator::allocate_somehow(Lock& lock, const Request& request) {
  const Address address = allocate_at_pace(lock, request);
  return address != 0 ? address : allocate_when_short(lock, request);
}

Address DeviceAllocator::allocate_at_pace(Lock& lock, const Request& request) {
  std::optional<Deadline> deadline;
  for (;;) {
    std::shared_ptr<Event> event;
    const Address address = heap_.allocate(request, &event);
    if (!event) return address;
    if (!deadline) deadline = Clock::now() + Pacer::longest_wait;
    bool finished = false;
    without(lock, [&] { finished = event->wait_until(*deadline); });
    heap_.pacer().note_outcome(finished);
    if (!finished || Clock::now() >= *deadline) return heap_.allocate(request);
  }
}

Address DeviceAllocator::allocate_when_short(Lock& lock, const Request& request) {
  ++heap_.stats().counts.shortages;
  Address address = allocate_after_waiting(lock, request);
  if (address != 0) return address;
  lock.unlock();
  // The stream callbacks that were waited for may have freed something.
  const auto retry = [&] {
    services_.deferred.drain();
    Lock again(mutex_);
    address = heap_.allocate(request);
    if (address == 0) address = allocate_after_waiting(again, request);
    return address != 0;
  };
  if (retry()) return address;
  if (const std::size_t lack = lack_on_device(request.size); lack > 0) {
    services_.trim_rivals(*this, lack);
    if (retry()) return address;
  }
  if (services_.hooks.run(index_, request.size, retry)) return address;

  // Other threads went on freeing meanwhile. Holding the lock through these waits makes the answer
  // final: no memory is then free that the request could have had.
  lock.lock();
  for (const Tick now = heap_.now();;) {
    const auto event = heap_.next_wait(now);
    address = heap_.allocate(request);
    if (address != 0) return address;
    if (!event) out_of_memory(request, heap_.refusal());
    event->wait();
  }
}

// Zero if it is the hard limit that stands in the way.
std::size_t DeviceAllocator::lack_on_device(std::size_t size) {
  const Lock lock(mutex_);
  if (heap_.stats().allocated.all.current() + size > heap_.limits().hard) return 0;
  const std::size_t free = memory_.info().free;
  if (heap_.refusal().empty() && size <= free) return 0;
  return std::max<std::size_t>(minus_or_zero(size, kept() + free), 1);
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
  without(lock, [&] { event->wait(); });
  return true;
}

void DeviceAllocator::out_of_memory(const Request& request, std::string refusal) {
  ++heap_.stats().counts.out_of_memory;
  const Shortage shortage{label_,
                          request.size,
                          heap_.stats(),
                          heap_.limits().hard,
                          memory_.info(),
                          std::move(refusal),
                          is_pinned(kind_) ? "pinned_limit" : "hard_limit",
                          heap_.stats().kept() - kept(),
                          !heap_.captures().empty()};
  if (recorder_) {
    recorder_->failed(request, shortage.stats.held.all.current(), shortage.memory.free,
                      shortage.limit);
  }
  throw Failure(Cause::out_of_memory, explain(shortage));
}

}  // namespace snug
