#include "order/stream_order.hpp"

#include "base/check.hpp"
#include "base/lock_by.hpp"
#include "base/nap.hpp"

namespace snug {

TimelineId StreamOrder::timeline_of(const Stream& stream) {
  const TimelineId known = streams.find(stream.id);
  return known != idle_timeline ? known : meet(streams.name_of(stream));
}

TimelineId StreamOrder::meet(StreamName name) {
  if (streams.crowded()) {
    fence_unreachable();
    collect_();
    retire_finished();
  }
  return streams.find_or_add(name);
}

TimelineId StreamOrder::enter(const Stream& stream) {
  const TimelineId timeline = timeline_of(stream);
  if (stream.recyclable) join(timeline, stream.handle);
  return timeline;
}

TimelineId StreamOrder::enter(const Stream& stream, Streams& device) {
  const bool foreign_default = stream.id == default_stream_id && &device != &streams.device();
  const TimelineId timeline =
      meet(foreign_default ? StreamName::default_of(device) : StreamName{stream.id, &device});
  if (stream.recyclable) join(timeline, stream.handle);
  return timeline;
}

void StreamOrder::admit(Stream& stream, const char* action) {
  if (captures.open().empty()) refuse_capturing(action);
  if (const auto id = streams.attached_id(stream.handle)) stream.id = *id;
  const TimelineId timeline = timeline_of(stream);
  for (const Capture& capture : captures.open()) captures.note(timeline, capture.pool);
}

void StreamOrder::attach(const Attachment& attachment) {
  const TimelineId timeline = meet(attachment.name);
  if (attachment.recyclable) join(timeline, attachment.handle);
  streams[timeline].handle = attachment.handle;
  streams[timeline].attached = true;
  streams[timeline].recyclable = attachment.recyclable;
}

Mark StreamOrder::mark_remote(StreamName name, std::size_t bytes) {
  const TimelineId timeline = streams.find_or_add(name);
  mark(timeline, nullptr, bytes);
  if (Streams& device = streams[timeline].timeline->device(); device.is_stopped()) {
    end_context(device, /*idle=*/true);
  }
  // Somebody is sure to ask, and a later event would also wait for work queued after the free.
  fence_if_attached(timeline);
  return {clock_, timeline};
}

void StreamOrder::sync_with_device(StreamId stream) {
  const TimelineId timeline = streams.find_or_add(stream);
  all_work_ = streams.find_or_add(any_stream_id);
  streams[timeline].device_synced = true;
}

void StreamOrder::fence_if_attached(TimelineId timeline) {
  const Slot& slot = streams[timeline];
  if (may_fence_late(slot)) slot.timeline->fence(slot.handle);
}

Tick StreamOrder::passed_up_to(TimelineId timeline) const {
  const Slot& slot = streams[timeline];
  return slot.device_synced && !planted("unannounced_streams_ignored")
             ? std::max(slot.floor, streams[all_work_].timeline->passed())
             : reached(timeline);
}

Tick StreamOrder::reached(TimelineId timeline) const {
  const Slot& slot = streams[timeline];
  if (!slot.timeline) return slot.floor;
  const Tick by_device = slot.device_synced ? streams[all_work_].timeline->passed() : 0;
  return std::max({slot.floor, slot.timeline->passed(), by_device});
}

bool StreamOrder::finished(TimelineId timeline) const {
  return !streams[timeline].timeline || reached(timeline) >= streams[timeline].timeline->latest();
}

bool StreamOrder::all_finished_up_to(Tick tick) const {
  for (TimelineId timeline = 1; timeline < timeline_count(); ++timeline) {
    if (!finished(timeline) && reached(timeline) < tick) return false;
  }
  return true;
}

void StreamOrder::take_over_device_synced() {
  if (all_work_ == idle_timeline) return;
  Timeline& all_work = *streams[all_work_].timeline;
  const bool behind = std::ranges::any_of(streams.slots(), [&](const Slot& slot) {
    return slot.device_synced && slot.timeline->latest() > all_work.latest();
  });
  if (behind || synced_bytes_ > 0) all_work.advance(clock_, std::exchange(synced_bytes_, 0));
}

void StreamOrder::fence_device_synced(std::size_t least, Blocking blocking) {
  if (all_work_ == idle_timeline) return;
  take_over_device_synced();
  Timeline& all_work = *streams[all_work_].timeline;
  if (all_work.covered() || all_work.uncovered_bytes() < least ||
      captures.under_way(streams.device()))
    return;
  all_work.fence_device(blocking);
}

void StreamOrder::anticipate(TimelineId own, std::size_t least) {
  if (all_work_ == idle_timeline) return;
  const Timeline& all_work = *streams[all_work_].timeline;
  const auto uncovered = [&](const Slot& slot) {
    if (!slot.device_synced || &slot == &streams[own]) return false;
    const Tick latest = slot.timeline->latest();
    return latest > all_work.passed() && all_work.fence_for(latest) == nullptr;
  };
  if (std::ranges::any_of(streams.slots(), uncovered)) fence_device_synced(least);
}

void StreamOrder::fence_unreachable(std::size_t least, Blocking blocking) {
  take_over_device_synced();
  std::vector<Timeline*> unreachable;
  std::size_t bytes = 0;
  for (const Slot& slot : streams.slots()) {
    if (!slot.timeline || slot.attached || slot.device_synced || slot.timeline->covered()) continue;
    unreachable.push_back(slot.timeline.get());
    bytes += slot.timeline->uncovered_bytes();
  }
  if (bytes < least) return;
  unreachable_bytes_ = 0;
  // An old driver may take only the first.
  std::ranges::sort(unreachable, std::greater{}, &Timeline::uncovered_bytes);
  for (Timeline* timeline : unreachable) {
    if (!captures.under_way(timeline->device())) timeline->fence_device(blocking);
  }
}

void StreamOrder::anticipate_unreachable(std::size_t least) {
  if (unreachable_bytes_ >= least) fence_unreachable();
}

// Where the driver has no ids, all streams that ever have one handle share a timeline. Each call
// orders its stream after the timeline's latest event, so that they do behave as one. An attached
// stream cannot be replaced, and needs that only once.
void StreamOrder::join(TimelineId timeline, StreamHandle handle) {
  const Slot& slot = streams[timeline];
  if (!slot.attached)
    order_after({slot.timeline->latest(), timeline}, slot.timeline->device(), handle);
}

void StreamOrder::follow(Mark mark, const Stream& stream, Streams& device) {
  if (passed(mark) || mark.usable_on(enter(stream, device))) return;
  poll(mark.timeline);
  order_after(mark, device, stream.handle);
}

std::shared_ptr<Event> StreamOrder::event_for(Mark mark) {
  const Slot& slot = streams[mark.timeline];
  if (mark.tick <= reached(mark.timeline)) return nullptr;
  fence_if_attached(mark.timeline);
  if (!slot.attached && !captures.under_way(slot.timeline->device())) {
    slot.timeline->fence_device(Blocking::no);
  }
  const Fence* fence = slot.timeline->fence_for(mark.tick);
  return fence != nullptr ? fence->event : nullptr;
}

void StreamOrder::follow(Mark mark, const Event* event, const Stream& stream) {
  if (mark.tick <= reached(mark.timeline)) return;
  if (event == nullptr) {
    order_after(mark, streams.device(), stream.handle);
    return;
  }
  ++counts_.event_calls;
  event->hold_back(streams.device(), stream.handle);
}

bool StreamOrder::is_idle(Streams& device) {
  if (captures.under_way(device)) return false;
  const Event event(device);
  ++counts_.event_calls;
  if (!device.try_record_device(event.handle())) return false;
  if (device.query(event.handle())) return true;
  nap(std::chrono::microseconds(100));  // An idle device needs a moment to pass an event too.
  return device.query(event.handle());
}

bool StreamOrder::falls_idle_by(Streams& device, Deadline deadline) {
  if (captures.under_way(device)) return false;
  const Event event(device);
  ++counts_.event_calls;
  const auto is_recorded = [&] { return device.try_record_device(event.handle()); };
  return comes_true_by(deadline, is_recorded) && event.wait_until(deadline);
}

void StreamOrder::order_after(Mark mark, Streams& device, StreamHandle handle) {
  if (passed(mark)) return;
  if (streams[mark.timeline].device_synced) {
    take_over_device_synced();
    mark.timeline = all_work_;
  }
  const Slot& slot = streams[mark.timeline];
  Timeline& timeline = *slot.timeline;
  if (timeline.fence_for(mark.tick) == nullptr) {
    if (may_fence_late(slot)) timeline.fence(slot.handle);
    if (!slot.attached && !captures.under_way(timeline.device()))
      timeline.fence_device(Blocking::yes);
  }
  const Fence* fence = timeline.fence_for(mark.tick);
  if (fence == nullptr) {
    fail(Cause::unsupported,
         "cannot order stream {} after an earlier user of the memory while a graph is being "
         "captured",
         handle);
  }
  ++counts_.event_calls;
  if (!planted("recycled_stream_not_ordered")) fence->event->hold_back(device, handle);
}

void StreamOrder::poll(TimelineId timeline) {
  if (finished(timeline)) return;
  const Slot& slot = streams[timeline];
  // Asking first makes room, and keeps an unfinished event from being moved forward.
  slot.timeline->poll();
  if (!may_fence_late(slot) || slot.timeline->covered()) return;
  const bool caught_up = slot.timeline->oldest_fence() == nullptr;
  slot.timeline->fence(slot.handle);
  if (caught_up) slot.timeline->poll();
}

const Fence* StreamOrder::oldest_fence(TimelineId timeline) const {
  return finished(timeline) ? nullptr : streams[timeline].timeline->oldest_fence();
}

std::size_t StreamOrder::bytes_behind_oldest_fence(TimelineId timeline) const {
  return streams[timeline].timeline->bytes_behind_oldest_fence() +
         (timeline == all_work_ ? synced_bytes_ : 0);
}

void StreamOrder::end_context(const Streams& device, bool idle) {
  take_over_device_synced();
  for (const Slot& slot : streams.slots()) {
    if (slot.timeline && &slot.timeline->device() == &device) slot.timeline->drop_events(idle);
  }
}

void StreamOrder::retire_finished() {
  const auto done = [&](TimelineId timeline) {
    return timeline != all_work_ && passed_up_to(timeline) >= streams[timeline].timeline->latest();
  };
  streams.retire(done, clock_);
}

}  // namespace snug
