#include "heap/stream_order.hpp"

#include <algorithm>

namespace snug {

StreamOrder::StreamOrder(Streams& device, Counts& counts)
    : device_(device), counts_(counts), slots_(default_timeline + 1) {
  slots_[default_timeline].timeline = std::make_unique<Timeline>(default_stream_id, device, counts);
  attach(default_timeline, nullptr);
}

TimelineId StreamOrder::add(StreamName name) {
  auto timeline = std::make_unique<Timeline>(name.id, *name.device, counts_);
  TimelineId vacant = default_timeline;
  while (vacant < slots_.size() && slots_[vacant].timeline) ++vacant;
  if (vacant == slots_.size()) slots_.emplace_back();
  by_id_.emplace(name.id, vacant);
  slots_[vacant].timeline = std::move(timeline);
  return vacant;
}

StreamName StreamOrder::name_of(const Stream& stream) {
  if (const TimelineId known = find(stream.id); known != idle_timeline) {
    return {stream.id, &slots_[known].timeline->device()};
  }
  return {stream.id, stream.id == any_stream_id ? &device_ : &device_.owner(stream.handle)};
}

void StreamOrder::attach(TimelineId timeline, StreamHandle handle) {
  slots_[timeline].handle = handle;
  slots_[timeline].attached = true;
}

void StreamOrder::detach(TimelineId timeline) {
  Slot& slot = slots_[timeline];
  if (timeline == default_timeline || !slot.attached) return;
  // First, so that the handle is given up even if the event fails.
  slot.attached = false;
  slot.timeline->fence(slot.handle);
}

Mark StreamOrder::mark_remote(TimelineId timeline) {
  const Slot& slot = slots_[timeline];
  slot.timeline->advance(++clock_);
  // Somebody is sure to ask, and a later event would also wait for work queued after the free.
  if (slot.attached) slot.timeline->fence(slot.handle);
  return {clock_, timeline};
}

Tick StreamOrder::passed_up_to(TimelineId timeline) const {
  const Slot& slot = slots_[timeline];
  return slot.timeline ? std::max(slot.floor, slot.timeline->passed()) : slot.floor;
}

bool StreamOrder::finished(TimelineId timeline) const {
  return !slots_[timeline].timeline || slots_[timeline].timeline->finished();
}

bool StreamOrder::fence_unreachable() {
  bool any = false;
  for (const Slot& slot : slots_) {
    if (!slot.timeline || slot.attached || slot.timeline->covered()) continue;
    slot.timeline->fence_device();
    any = true;
  }
  return any;
}

void StreamOrder::poll(TimelineId timeline) {
  if (finished(timeline)) return;
  const Slot& slot = slots_[timeline];
  // Asking first makes room, and keeps an unfinished event from being moved forward.
  slot.timeline->poll();
  if (!slot.attached || slot.timeline->covered()) return;
  const bool caught_up = slot.timeline->oldest_fence() == nullptr;
  slot.timeline->fence(slot.handle);
  if (caught_up) slot.timeline->poll();
}

void StreamOrder::wait(TimelineId timeline) {
  while (const Fence* fence = oldest_fence(timeline)) {
    ++counts_.event_calls;
    fence->event->wait();
    slots_[timeline].timeline->poll();
  }
}

const Fence* StreamOrder::oldest_fence(TimelineId timeline) const {
  return finished(timeline) ? nullptr : slots_[timeline].timeline->oldest_fence();
}

void StreamOrder::retire_finished() {
  for (Slot& slot : slots_) {
    if (!slot.timeline || slot.attached || !slot.timeline->finished()) continue;
    by_id_.erase(slot.timeline->id());
    slot = {.timeline = nullptr, .floor = clock_};
  }
  recent_id_ = default_stream_id;
  crowd_ = std::max(min_crowd, 2 * by_id_.size());
}

}  // namespace snug
