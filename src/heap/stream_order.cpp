#include "heap/stream_order.hpp"

#include <algorithm>
#include <span>

namespace snug {

StreamOrder::StreamOrder(Streams& device, Counts& counts)
    : device_(device), counts_(counts), slots_(default_timeline + 1) {
  slots_[default_timeline].timeline = std::make_unique<Timeline>(default_stream_id, device, counts);
  slots_[default_timeline].attached = true;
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

void StreamOrder::attach(TimelineId timeline, const Attachment& attachment) {
  if (attachment.recyclable) join(timeline, attachment.handle);
  slots_[timeline].handle = attachment.handle;
  slots_[timeline].attached = true;
  slots_[timeline].recyclable = attachment.recyclable;
}

std::optional<Attachment> StreamOrder::detach(StreamHandle handle) {
  std::optional<Attachment> detached;
  for (Slot& slot : std::span(slots_).subspan(default_timeline + 1)) {
    if (!slot.attached || slot.handle != handle) continue;
    slot.attached = false;
    detached = {{slot.timeline->id(), &slot.timeline->device()}, handle, slot.recyclable};
  }
  return detached;
}

Mark StreamOrder::mark_remote(TimelineId timeline, std::size_t bytes) {
  slots_[timeline].timeline->advance(++clock_, bytes);
  // Somebody is sure to ask, and a later event would also wait for work queued after the free.
  fence_if_attached(timeline);
  return {clock_, timeline};
}

void StreamOrder::fence_if_attached(TimelineId timeline) {
  const Slot& slot = slots_[timeline];
  if (slot.attached) slot.timeline->fence(slot.handle);
}

Tick StreamOrder::passed_up_to(TimelineId timeline) const {
  const Slot& slot = slots_[timeline];
  return slot.timeline ? std::max(slot.floor, slot.timeline->passed()) : slot.floor;
}

bool StreamOrder::finished(TimelineId timeline) const {
  return !slots_[timeline].timeline || slots_[timeline].timeline->finished();
}

void StreamOrder::fence_unreachable(std::size_t least) {
  std::vector<Timeline*> unreachable;
  std::size_t bytes = 0;
  for (const Slot& slot : slots_) {
    if (!slot.timeline || slot.attached || slot.timeline->covered()) continue;
    unreachable.push_back(slot.timeline.get());
    bytes += slot.timeline->uncovered_bytes();
  }
  if (bytes < least) return;
  for (Timeline* timeline : unreachable) {
    if (!capturing(timeline->device())) timeline->fence_device();
  }
}

bool StreamOrder::capturing(Streams& device) const {
  return std::ranges::any_of(slots_, [&](const Slot& slot) {
    return slot.attached && &slot.timeline->device() == &device && device.in_capture(slot.handle);
  });
}

void StreamOrder::join(TimelineId timeline, StreamHandle handle) {
  if (!attached(timeline))
    order_after({slots_[timeline].timeline->latest(), timeline},
                slots_[timeline].timeline->device(), handle);
}

void StreamOrder::order_after(Mark mark, Streams& device, StreamHandle handle) {
  if (passed(mark)) return;
  const Slot& slot = slots_[mark.timeline];
  Timeline& timeline = *slot.timeline;
  if (timeline.fence_for(mark.tick) == nullptr) {
    if (slot.attached) timeline.fence(slot.handle);
    if (!slot.attached && !capturing(timeline.device())) timeline.fence_device();
  }
  const Fence* fence = timeline.fence_for(mark.tick);
  if (fence == nullptr) {
    fail(Cause::unsupported,
         "cannot order stream {} after an earlier user of the memory while a graph is being "
         "captured",
         handle);
  }
  ++counts_.event_calls;
  device.order_after(handle, fence->event->handle());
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
