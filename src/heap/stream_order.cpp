#include "heap/stream_order.hpp"

#include <algorithm>
#include <atomic>
#include <span>

namespace snug {

StreamName StreamName::unique(Streams& device) {
  static std::atomic<StreamId> last = made_up >> 1;
  return {++last, &device};
}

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

void StreamOrder::attach(TimelineId timeline, StreamHandle handle) {
  slots_[timeline].handle = handle;
  slots_[timeline].attached = true;
}

void StreamOrder::detach(StreamHandle handle) {
  Timeline* detached = nullptr;
  for (Slot& slot : std::span(slots_).subspan(default_timeline + 1)) {
    if (!slot.attached || slot.handle != handle) continue;
    slot.attached = false;
    detached = slot.timeline.get();
  }
  if (detached == nullptr) return;
  const StreamIdentity identity = device_.identify(handle);
  if (identity.recyclable || identity.id == detached->id()) detached->fence(handle);
}

std::optional<StreamId> StreamOrder::attached_id(StreamHandle handle) const {
  for (const Slot& slot : slots_) {
    if (slot.attached && slot.handle == handle) return slot.timeline->id();
  }
  return {};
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
  const auto capturing = [&](const Slot& slot) {
    return slot.attached && device_.in_capture(slot.handle);
  };
  if (unreachable.empty() || bytes < least || std::ranges::any_of(slots_, capturing)) return;
  for (Timeline* timeline : unreachable) timeline->fence_device();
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
