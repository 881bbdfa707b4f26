#include "order/stream_table.hpp"

#include <span>

namespace snug {

StreamTable::StreamTable(Streams& device, Counts& counts,
                         std::function<void(std::size_t)> make_room)
    : device_(device), counts_(counts), make_room_(std::move(make_room)), slots_(default_timeline) {
  slots_.push_back({.timeline = std::make_unique<Timeline>(default_stream_id, device, counts),
                    .attached = true});
}

TimelineId StreamTable::look_up(StreamId id) {
  const auto found = by_id_.find(id);
  if (found == by_id_.end()) return idle_timeline;
  recent_id_ = id;
  return recent_ = found->second;
}

TimelineId StreamTable::find_or_add(StreamName name) {
  if (const TimelineId known = find(name.id); known != idle_timeline) return known;
  make_room_(slots_.size() + 1);
  auto timeline = std::make_unique<Timeline>(name.id, *name.device, counts_);
  TimelineId vacant = default_timeline;
  while (vacant < slots_.size() && slots_[vacant].timeline) ++vacant;
  if (vacant == slots_.size()) slots_.emplace_back();
  by_id_.emplace(name.id, vacant);
  slots_[vacant].timeline = std::move(timeline);
  ++added_;
  return vacant;
}

StreamName StreamTable::name_of(const Stream& stream) {
  if (const TimelineId known = find(stream.id); known != idle_timeline) {
    return {stream.id, &slots_[known].timeline->device()};
  }
  // A capturing stream cannot be asked.
  const bool ours = stream.id == any_stream_id || stream.capturing;
  return {stream.id, ours ? &device_ : &device_.owner(stream.handle)};
}

std::optional<Attachment> StreamTable::detach(StreamHandle handle) {
  std::optional<Attachment> detached;
  for (Slot& slot : std::span(slots_).subspan(default_timeline + 1)) {
    if (!slot.attached || slot.handle != handle) continue;
    slot.attached = false;
    detached = {{slot.timeline->id(), &slot.timeline->device()}, handle, slot.recyclable};
  }
  return detached;
}

std::optional<StreamId> StreamTable::attached_id(StreamHandle handle) const {
  for (const Slot& slot : slots_) {
    if (slot.attached && slot.handle == handle) return slot.timeline->id();
  }
  return {};
}

std::optional<StreamHandle> StreamTable::attached_handle(StreamId id) {
  const Slot& slot = slots_[find(id)];
  return slot.attached ? std::optional(slot.handle) : std::nullopt;
}

void StreamTable::retire(const std::function<bool(TimelineId)>& done, Tick now) {
  for (TimelineId timeline = default_timeline; timeline < slots_.size(); ++timeline) {
    Slot& slot = slots_[timeline];
    if (!slot.timeline || slot.attached || !slot.graphs.empty() || !done(timeline)) continue;
    by_id_.erase(slot.timeline->id());
    slot = {.timeline = nullptr, .floor = now};
  }
  recent_id_ = default_stream_id;
  crowd_ = std::max(min_crowd, 2 * by_id_.size());
}

}  // namespace snug
