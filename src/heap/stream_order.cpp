#include "heap/stream_order.hpp"

#include <algorithm>
#include <span>
#include <utility>

namespace snug {

StreamOrder::StreamOrder(Streams& device, Counts& counts)
    : device_(device), counts_(counts), slots_(default_timeline + 1) {
  slots_[default_timeline].timeline = std::make_unique<Timeline>(default_stream_id, device, counts);
  slots_[default_timeline].attached = true;
}

TimelineId StreamOrder::look_up(StreamId id) {
  const auto found = by_id_.find(id);
  if (found == by_id_.end()) return idle_timeline;
  recent_id_ = id;
  return recent_ = found->second;
}

TimelineId StreamOrder::add(StreamName name) {
  auto timeline = std::make_unique<Timeline>(name.id, *name.device, counts_);
  TimelineId vacant = default_timeline;
  while (vacant < slots_.size() && slots_[vacant].timeline) ++vacant;
  if (vacant == slots_.size()) slots_.emplace_back();
  by_id_.emplace(name.id, vacant);
  slots_[vacant].timeline = std::move(timeline);
  ++added_;
  return vacant;
}

StreamName StreamOrder::name_of(const Stream& stream) {
  if (const TimelineId known = find(stream.id); known != idle_timeline) {
    return {stream.id, &slots_[known].timeline->device()};
  }
  // A capturing stream cannot be asked.
  const bool ours = stream.id == any_stream_id || stream.capturing;
  return {stream.id, ours ? &device_ : &device_.owner(stream.handle)};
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

std::optional<StreamId> StreamOrder::attached_id(StreamHandle handle) const {
  for (const Slot& slot : slots_) {
    if (slot.attached && slot.handle == handle) return slot.timeline->id();
  }
  return {};
}

std::optional<StreamHandle> StreamOrder::attached_handle(StreamId id) {
  const Slot& slot = slots_[find(id)];
  return slot.attached ? std::optional(slot.handle) : std::nullopt;
}

void StreamOrder::end_capture(const Capture& capture) {
  const auto found = std::ranges::find(captures_, capture);
  if (found != captures_.end()) captures_.erase(found);
}

void StreamOrder::note_capture(TimelineId timeline, PoolId pool) {
  std::vector<PoolId>& graphs = slots_[timeline].graphs;
  if (std::ranges::find(graphs, pool) == graphs.end()) graphs.push_back(pool);
}

void StreamOrder::forget_captures(PoolId pool) {
  for (Slot& slot : slots_) std::erase(slot.graphs, pool);
}

Mark StreamOrder::mark_remote(TimelineId timeline, std::size_t bytes) {
  mark(timeline, nullptr, bytes);
  // Somebody is sure to ask, and a later event would also wait for work queued after the free.
  fence_if_attached(timeline);
  return {clock_, timeline};
}

void StreamOrder::fence_if_attached(TimelineId timeline) {
  const Slot& slot = slots_[timeline];
  if (may_fence_late(slot)) slot.timeline->fence(slot.handle);
}

Tick StreamOrder::passed_up_to(TimelineId timeline) const {
  const Slot& slot = slots_[timeline];
  return slot.distrusted ? std::max(slot.floor, slots_[all_work_].timeline->passed())
                         : reached(timeline);
}

Tick StreamOrder::reached(TimelineId timeline) const {
  const Slot& slot = slots_[timeline];
  if (!slot.timeline) return slot.floor;
  const Tick by_device = slot.distrusted ? slots_[all_work_].timeline->passed() : 0;
  return std::max({slot.floor, slot.timeline->passed(), by_device});
}

bool StreamOrder::finished(TimelineId timeline) const {
  return !slots_[timeline].timeline || reached(timeline) >= slots_[timeline].timeline->latest();
}

void StreamOrder::take_over_distrusted() {
  if (all_work_ == idle_timeline) return;
  Timeline& all_work = *slots_[all_work_].timeline;
  const bool behind = std::ranges::any_of(slots_, [&](const Slot& slot) {
    return slot.distrusted && slot.timeline->latest() > all_work.latest();
  });
  if (behind || distrusted_bytes_ > 0)
    all_work.advance(clock_, std::exchange(distrusted_bytes_, 0));
}

void StreamOrder::fence_distrusted(std::size_t least) {
  if (all_work_ == idle_timeline) return;
  take_over_distrusted();
  Timeline& all_work = *slots_[all_work_].timeline;
  if (all_work.covered() || all_work.uncovered_bytes() < least || capturing(device_)) return;
  all_work.fence_device();
}

void StreamOrder::anticipate(TimelineId own, std::size_t least) {
  if (all_work_ == idle_timeline || device_.record_device_may_wait()) return;
  const Timeline& all_work = *slots_[all_work_].timeline;
  const auto uncovered = [&](const Slot& slot) {
    if (!slot.distrusted || &slot == &slots_[own]) return false;
    const Tick latest = slot.timeline->latest();
    return latest > all_work.passed() && all_work.fence_for(latest) == nullptr;
  };
  if (std::ranges::any_of(slots_, uncovered)) fence_distrusted(least);
}

void StreamOrder::fence_unreachable(std::size_t least) {
  take_over_distrusted();
  std::vector<Timeline*> unreachable;
  std::size_t bytes = 0;
  for (const Slot& slot : slots_) {
    if (!slot.timeline || slot.attached || slot.distrusted || slot.timeline->covered()) continue;
    unreachable.push_back(slot.timeline.get());
    bytes += slot.timeline->uncovered_bytes();
  }
  if (bytes < least) return;
  unreachable_bytes_ = 0;
  for (Timeline* timeline : unreachable) {
    if (!capturing(timeline->device())) timeline->fence_device();
  }
}

bool StreamOrder::announced(const Streams& device) const {
  return std::ranges::find(captures_, &device, &Capture::device) != captures_.end();
}

bool StreamOrder::capturing(Streams& device) const {
  return announced(device) || std::ranges::any_of(slots_, [&](const Slot& slot) {
           return slot.attached && &slot.timeline->device() == &device &&
                  device.in_capture(slot.handle);
         });
}

void StreamOrder::join(TimelineId timeline, StreamHandle handle) {
  if (!attached(timeline))
    order_after({slots_[timeline].timeline->latest(), timeline},
                slots_[timeline].timeline->device(), handle);
}

void StreamOrder::order_after(Mark mark, Streams& device, StreamHandle handle) {
  if (passed(mark)) return;
  if (distrusted(mark.timeline)) {
    take_over_distrusted();
    mark.timeline = all_work_;
  }
  const Slot& slot = slots_[mark.timeline];
  Timeline& timeline = *slot.timeline;
  if (timeline.fence_for(mark.tick) == nullptr) {
    if (may_fence_late(slot)) timeline.fence(slot.handle);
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
  if (!may_fence_late(slot) || slot.timeline->covered()) return;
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
    if (!slot.timeline || slot.attached || !slot.graphs.empty()) continue;
    const auto timeline = static_cast<TimelineId>(&slot - slots_.data());
    if (timeline == all_work_ || passed_up_to(timeline) < slot.timeline->latest()) continue;
    by_id_.erase(slot.timeline->id());
    slot = {.timeline = nullptr, .floor = clock_};
  }
  recent_id_ = default_stream_id;
  crowd_ = std::max(min_crowd, 2 * by_id_.size());
}

}  // namespace snug
