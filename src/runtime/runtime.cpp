#include "runtime/runtime.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "backend/registry.hpp"
#include "runtime/recording/recorder.hpp"

namespace snug {
namespace {

// A heap is reclaimed within a quarter of the period after it is due.
std::chrono::microseconds checking_period(std::chrono::milliseconds idle_reclaim) {
  return std::chrono::microseconds(idle_reclaim) / 8;
}

}  // namespace

Runtime::Runtime(const Settings& settings) : Runtime(open_backend(settings.backend), settings) {}

Runtime::Runtime(std::shared_ptr<Backend> backend, Settings settings)
    : backend_(std::move(backend)),
      settings_(std::move(settings)),
      deferred_(std::bind_front(&Runtime::carry_out, this)),
      started_(slot_of(backend_->device_count(), Kind::device)),
      idle_reclaim_(settings_.idle_reclaim),
      worker_([this] { work(); }) {
  listen(*this);
}

Runtime::~Runtime() {
  report_on_failure([&] { close(); });
}

void Runtime::close() {
  stop_listening(*this);
  worker_.stop();
  exporter_.stop();
  deferred_.drain();
  // A close that failed is tried again by the destructor, perhaps with some heaps gone.
  if (!std::exchange(closing_, true)) {
    report_on_failure([&] {
      inspect();
      list_leaks();
    });
  }
  if (recorder_) recorder_->finish();
  importer_.close_all();
  for (const auto& heap : owned_) heap->close();
  if (registrations_.empty()) return;
  // Any stream may be using registered memory.
  if (!wait_for_all_work()) {
    fail(Cause::unsupported, "cannot unregister memory while a stream is capturing a graph");
  }
  registrations_.clear();
}

std::vector<DeviceAllocator*> Runtime::heaps() const {
  std::vector<DeviceAllocator*> found(started_.begin(), started_.end());
  std::erase(found, nullptr);
  return found;
}

std::vector<Streams*> Runtime::devices_in_use() const {
  std::vector<Streams*> devices;
  for (int index = 0; index < backend_->device_count(); ++index) {
    if (backend_->in_use(index)) devices.push_back(&backend_->device(index).streams());
  }
  return devices;
}

void Runtime::check_device(int index) const {
  refuse_if_forked();
  const int count = backend_->device_count();
  if (index < 0 || index >= count) {
    fail(Cause::invalid_device, "there is no device {}: the {} backend has {} device{}", index,
         backend_->name(), count, count == 1 ? "" : "s");
  }
}

void Runtime::refuse_if_forked() const {
  if (state_ == State::forked) fail_in_forked_child(backend_->name());
}

DeviceAllocator& Runtime::start(int index, Kind kind) {
  check_device(index);
  backend_->device(index);
  // Only once: it takes the lock that a fork holds while it waits for ours.
  if (!hears_of_exit_) exit_before(backend_->name());
  hears_of_exit_ = true;

  const std::scoped_lock lock(mutex_);
  std::atomic<DeviceAllocator*>& slot = started_[slot_of(index, kind)];
  if (slot != nullptr) return *slot;
  auto heap = std::make_unique<DeviceAllocator>(
      *backend_, index, kind, settings_,
      Services{book_, hooks_, deferred_, pools_, std::bind_front(&Runtime::trim_rivals, this)});
  for (const Attachment& each : attachments_) heap->attach(each);
  for (const Capture& each : captures_) heap->begin_capture(each);
  worker_.set_period(checking_period(idle_reclaim_));
  owned_.reserve(owned_.size() + 1);
  if (recorder_) heap->start_recording(*recorder_);
  const bool first = std::ranges::find(owned_, kind, &DeviceAllocator::kind) == owned_.end();
  slot = owned_.emplace_back(std::move(heap)).get();
  only_.at(static_cast<std::size_t>(kind)) = first ? slot.load() : nullptr;
  return *slot;
}

DeviceAllocator& Runtime::device_of(const void* pointer) const {
  refuse_if_forked();
  if (DeviceAllocator* found = find_device_of(to_address(pointer))) return *found;
  fail(Cause::invalid_pointer,
       "{} is no live buffer of this allocator: it is foreign, or was freed already", pointer);
}

void Runtime::record_stream(void* pointer, int index, StreamHandle stream) {
  DeviceAllocator& heap = device_of(pointer);
  if (index != heap.index()) {
    // The heap would take these handles for its own device's.
    Streams& theirs = device(index).device().streams();
    const StreamIdentity user =
        stream == nullptr || stream == any_stream() ? StreamIdentity{} : theirs.identify(stream);
    if (user.per_thread || (user.id == default_stream_id && !user.capturing)) {
      heap.record_device(pointer, theirs, user.capturing);
      return;
    }
  }
  heap.record_stream(pointer, stream);
}

void Runtime::free_deferred(void* pointer, bool handed_over) {
  if (!may_call_driver()) {
    skip_free(pointer);
    return;
  }
  worker_.start();
  deferred_.push({pointer, handed_over});
  worker_.wake();
}

void Runtime::carry_out(DeferredFrees::Free free) {
  if (!may_call_driver()) {
    skip_free(free.pointer);
    return;
  }
  device_of(free.pointer)
      .free_in_background(free.pointer,
                          free.handed_over ? devices_in_use() : std::vector<Streams*>());
}

void Runtime::attach(int index, StreamHandle stream) {
  DeviceAllocator& main = device(index);
  const std::scoped_lock lock(mutex_);
  const Attachment attachment = main.attach(stream);
  if (attachment.name.id == default_stream_id) return;
  undo_on_failure(
      [&] {
        std::erase_if(attachments_, [&](const Attachment& each) {
          return each.handle == stream || each.name == attachment.name;
        });
        attachments_.push_back(attachment);
        for (const auto& heap : owned_) heap->attach(attachment);
      },
      [&] { detach_everywhere(stream); });
}

void Runtime::detach(int index, StreamHandle stream) {
  if (state_ >= State::stuck || stream == nullptr || stream == any_stream()) return;
  check_device(index);
  const std::scoped_lock lock(mutex_);
  auto found = std::ranges::find(attachments_, stream, &Attachment::handle);
  if (found == attachments_.end() && !attachments_.empty() && backend_->streams_have_copies() &&
      may_call_driver()) {
    const StreamId id = attachments_.front().name.device->identify(stream).id;
    found =
        std::ranges::find(attachments_, id, [](const Attachment& each) { return each.name.id; });
  }
  if (found != attachments_.end()) detach_everywhere(found->handle);
}

void Runtime::detach_everywhere(StreamHandle stream) {
  std::erase_if(attachments_, [&](const Attachment& each) { return each.handle == stream; });
  on_every_heap([&](DeviceAllocator& heap) { heap.detach(stream, may_call_driver()); });
}

void Runtime::trim_rivals(const DeviceAllocator& heap, std::size_t lack) {
  const auto of_host = [&](const DeviceAllocator& each) {
    return is_pinned(each.kind()) || !backend_->has_driver();
  };
  std::vector<DeviceAllocator*> rivals;
  std::size_t kept = 0;
  for (DeviceAllocator* other : heaps()) {
    if (other == &heap || of_host(*other) != of_host(heap)) continue;
    if (!of_host(heap) && other->index() != heap.index()) continue;
    kept += other->stats().kept();
    rivals.push_back(other);
  }
  if (kept < lack) return;
  for (DeviceAllocator* rival : rivals) report_on_failure([&] { rival->make_room(); });
}

bool Runtime::enable_peer_access(int index, int peer) {
  Device& accessor = device(index).device();
  return index == peer || device(peer).open_to(accessor, index);
}

std::chrono::milliseconds Runtime::set_idle_reclaim(std::chrono::milliseconds period) {
  refuse_if_forked();
  const std::scoped_lock lock(mutex_);
  if (!owned_.empty()) worker_.set_period(checking_period(period));
  return idle_reclaim_.exchange(period);
}

void Runtime::work() {
  deferred_.drain();
  const std::chrono::milliseconds period = idle_reclaim_;
  if (period.count() == 0) return;
  for (DeviceAllocator* heap : started_) {
    if (heap != nullptr && may_call_driver()) {
      heap->reclaim_if_unused(DeviceAllocator::Clock::now(), period);
    }
  }
}

// With a driver, the child may use nothing, so the fork need not wait for locks that are held
// through driver calls. Without one, the child gets the heaps whole, as it does malloc's.
void Runtime::before_fork() {
  if (!backend_->has_driver()) {
    sleeping_.mutex().lock();
    deferred_.lock();
    mutex_.lock();
    for (const auto& heap : owned_) heap->mutex().lock();
    registrations_.mutex().lock();
    pools_.mutex().lock();
    hooks_.before_fork();
  }
  worker_.before_fork();
}

void Runtime::after_fork(bool in_child) {
  worker_.after_fork(in_child);
  if (!backend_->has_driver()) {
    if (in_child) book_.forget_readers();
    hooks_.after_fork(in_child);
    pools_.mutex().unlock();
    registrations_.mutex().unlock();
    for (const auto& heap : owned_) heap->mutex().unlock();
    mutex_.unlock();
    deferred_.unlock();
    sleeping_.mutex().unlock();
  } else if (in_child) {
    state_ = State::forked;
    // Sends every call to the check in `start`.
    for (std::atomic<DeviceAllocator*>& slot : started_) slot = nullptr;
  }
}

void Runtime::at_exit() {
  report_on_failure([&] { inspect(); });
  State running = State::running;
  if (backend_->has_driver()) state_.compare_exchange_strong(running, State::exiting);
  // The driver may keep the worker waiting for a kernel that only the exit will end.
  constexpr std::chrono::seconds patience(5);
  if (!worker_.stop(backend_->has_driver() ? std::optional(patience) : std::nullopt))
    state_ = State::stuck;
  if (state_ != State::forked && !exporter_.stop(patience)) state_ = State::stuck;
}

}  // namespace snug
