#include "features/graphs/graphs.hpp"

#include "runtime/slow_path.hpp"

namespace snug {
namespace {

// The last chance to cover the frees so far, which a capture may need when memory is short.
void cover_frees(const HeapLock& heap, Blocking blocking) {
  heap->order.fence_device_synced(0, blocking);
  heap->order.fence_unreachable(tuning::least_slack, blocking);
}

void begin_capture_in(const HeapLock& heap, const Capture& capture) {
  if (heap.owner.kind() == Kind::device && capture.device == &heap->order.streams.device()) {
    Arenas::pin_for_graphs(open_pool(heap, capture.pool));
  }
  const bool own = capture.device == &heap->order.streams.device();
  cover_frees(heap, own ? Blocking::yes : Blocking::no);
  capture.device->finish_stand_ins();
  heap->collector.collect();
  heap->order.captures.begin(capture);
}

// In every heap, since the pool's graphs may hold blocks of any.
void release_pool_in(const HeapLock& heap, PoolId pool) {
  StreamOrder& order = heap->order;
  Arena* arena = heap->arenas.find(pool);
  const bool pinned = arena != nullptr && arena->usage.pinned();
  if (arena != nullptr && !arena->released()) {
    // A trim waits only for memory, and no launch can be using a pool that has none.
    if (pinned && arena->usage.held() > 0) {
      arena->last_launch =
          order.mark_remote({any_stream_id, &order.streams.device()}, arena->usage.held());
    }
    arena->state = arena->asleep() ? ArenaState::released_asleep : ArenaState::released;
    arena->usage.tell(Change::pool_released);
  }
  heap->pending.drop_hold(pool);
  if (!pinned) order.captures.forget(pool);
  if (arena == nullptr) return;
  // Later events would also wait for work that has nothing to do with the pool.
  if (pinned) order.fence_unreachable();
  order.fence_device_synced(0);
  heap->collector.collect();
}

}  // namespace

void Graphs::release_pool(PoolId pool) {
  if (!runtime_.lifecycle.may_call_driver()) return;
  const std::scoped_lock lock(runtime_.heaps.mutex());
  if (std::ranges::find(captures_, pool, &Capture::pool) != captures_.end()) {
    fail(Cause::invalid_argument, "cannot release pool {}: a graph is being captured into it",
         pool);
  }
  // First, so that no heap makes an arena for it once it has been told.
  auto entry = runtime_.pools().remove(pool);
  undo_on_failure(
      [&] {
        runtime_.heaps.on_every_heap([&](const HeapLock& heap) { release_pool_in(heap, pool); });
      },
      [&] { runtime_.pools().put_back(std::move(entry)); });
  runtime_.pools().end_default(pool);
}

void Graphs::begin_capture(PoolId pool, int index) {
  const Capture capture{pool, &runtime_.heaps.at(index).device().streams()};
  // An old driver's waits come first, so that next to none is left for under the locks.
  for (LockedHeap* heap : runtime_.heaps.started()) {
    if (heap->index() != index) continue;
    capture.device->finish_stand_ins();
    cover_frees(HeapLock(*heap), Blocking::no);
  }
  capture.device->finish_stand_ins();
  const std::scoped_lock lock(runtime_.heaps.mutex());
  static_cast<void>(runtime_.pools().find(pool));
  captures_.reserve(captures_.size() + 1);
  const auto& heaps = runtime_.heaps.all();
  auto next = heaps.begin();
  undo_on_failure(
      [&] {
        for (; next != heaps.end(); ++next) begin_capture_in(HeapLock(**next), capture);
      },
      [&] {
        while (next != heaps.begin()) HeapLock(**--next)->order.captures.end(capture);
      });
  captures_.push_back(capture);
}

void Graphs::end_capture(PoolId pool, int index) {
  const Capture capture{pool, &runtime_.heaps.at(index).device().streams()};
  std::unique_lock lock(runtime_.heaps.mutex());
  const auto found = std::ranges::find(captures_, capture);
  if (found == captures_.end()) {
    fail(Cause::invalid_argument, "no capture into pool {} has begun on device {}", pool, index);
  }
  captures_.erase(found);
  for (const auto& heap : runtime_.heaps.all()) HeapLock(*heap)->order.captures.end(capture);
  lock.unlock();
  report_on_failure(after_capture_);
}

bool Graphs::wait_for_all_work() {
  std::unique_lock lock(runtime_.heaps.mutex());
  const std::optional<Events> events = cover_all_work([](Streams& device, EventHandle event) {
    device.record_device(event);
    return true;
  });
  lock.unlock();
  if (!events) return false;
  for (const auto& event : *events) event->wait();
  return true;
}

std::optional<Graphs::Events> Graphs::cover_all_work(
    const std::function<bool(Streams&, EventHandle)>& record) {
  if (!captures_.empty() || !seen_.empty()) return {};
  if (!watched_ && attachments_.any_capturing()) return {};
  Events events;
  for (Streams* device : devices_in_use(*runtime_.backend)) {
    if (device->reset_under_way() != Streams::Reset::none) return {};
    if (!record(*device, events.emplace_back(std::make_unique<Event>(*device))->handle()))
      return {};
  }
  return events;
}

std::vector<Streams*> Graphs::seen_devices() const {
  std::vector<Streams*> devices;
  for (const int index : seen_) {
    // If it is not in use, the capture is in a context that the program made itself.
    if (runtime_.backend->in_use(index))
      devices.push_back(&runtime_.backend->device(index).streams());
  }
  return devices;
}

void Graphs::sighted(const Sighting& sighting) {
  using enum Sighting::What;
  if (sighting.what == peer_enabled || sighting.is_of_a_reset()) return;
  Streams* capturing = nullptr;
  {
    const std::scoped_lock lock(runtime_.heaps.mutex());
    if (sighting.what == watching || sighting.what == bypassed)
      watched_ = sighting.what == watching;
    if (sighting.what == capture_begins) seen_.insert(sighting.device);
    if (sighting.what == capture_ended) seen_.extract(sighting.device);
    runtime_.heaps.on_every_heap([&](const HeapLock& heap) {
      if (sighting.what == capture_begins && heap.owner.index() == sighting.device) {
        capturing = &heap->order.streams.device();
        report_on_failure([&] {
          cover_frees(heap, Blocking::no);
          heap->collector.collect();
        });
      }
      heap->order.captures.set_seen(seen_devices(), watched_);
    });
  }
  if (capturing != nullptr) capturing->finish_stand_ins();
}

void Graphs::heap_started(LockedHeap& heap) {
  HeapLock(heap)->order.captures.set_seen(seen_devices(), watched_);
  for (const Capture& each : captures_) begin_capture_in(HeapLock(heap), each);
}

}  // namespace snug
