#pragma once

#include "order/captures.hpp"

namespace snug {

// Issues marks and learns when streams have passed them. The event that proves a mark is recorded:
//  - late, when somebody asks, if the stream is attached;
//  - at once, if it is not, while the caller still vouches for the handle;
//  - over the whole device, as a last resort, if no live handle was at hand when the mark was made.
//
// Any stream may join a capture at any moment, so while one is known, only a stream that the
// caller has passed gets an event.
class StreamOrder {
 public:
  // `collect` takes in the finished frees, so that their streams can be forgotten.
  StreamOrder(Streams& device, Counts& counts, std::function<void(std::size_t)> make_room,
              std::function<void()> collect)
      : streams(device, counts, std::move(make_room)),
        counts_(counts),
        collect_(std::move(collect)) {}

  // These three forget finished streams now and then, so no timeline may be in hand.
  TimelineId timeline_of(const Stream& stream);
  // For a stream that is about to take memory, or to have an event recorded.
  TimelineId enter(const Stream& stream);
  TimelineId enter(const Stream& stream, Streams& device);
  // A capturing stream must go through this before it is passed to anything else.
  void admit(Stream& stream, const char* action);
  void attach(const Attachment& attachment);
  void retire_finished();
  // Destroys a device's events. If it is idle, all its marks have passed.
  void end_context(const Streams& device, bool idle);

  // The present point of a stream, for `bytes` freed there. `handle` is null if none is at hand.
  Mark mark(TimelineId timeline, StreamHandle handle, std::size_t bytes) {
    const Slot& slot = streams[timeline];
    slot.timeline->advance(++clock_, bytes);
    if (slot.device_synced) synced_bytes_ += bytes;
    if (!slot.attached) {
      if (handle != nullptr) slot.timeline->fence(handle);
      if (handle == nullptr && !slot.device_synced) unreachable_bytes_ += bytes;
    }
    return {clock_, timeline};
  }
  // The present point of a stream that the caller does not vouch for.
  Mark mark_remote(StreamName name, std::size_t bytes);
  // Other streams may be using what is freed on this one without having said so. From now on it is
  // **device-synchronised**: its marks pass only by events over the whole device.
  void sync_with_device(StreamId stream);

  void list_hot(HotLines& lines) const {
    lines.add(clock_);
    streams[StreamTable::default_timeline].timeline->list_hot(lines);
  }
  [[nodiscard]] Tick now() const { return clock_; }
  [[nodiscard]] std::size_t timeline_count() const { return streams.slots().size(); }
  // As far as is known, with no driver call.
  [[nodiscard]] bool passed(Mark mark) const { return mark.tick <= passed_up_to(mark.timeline); }
  [[nodiscard]] Tick passed_up_to(TimelineId timeline) const;
  // What the stream itself has passed, even if it is device-synchronised.
  [[nodiscard]] Tick reached(TimelineId timeline) const;
  [[nodiscard]] bool finished(TimelineId timeline) const;
  [[nodiscard]] bool all_finished_up_to(Tick tick) const;

  // Covers the marks so far with an event on the caller's stream.
  void fence(TimelineId timeline, StreamHandle handle) {
    streams[timeline].timeline->fence(handle);
  }
  void fence_if_attached(TimelineId timeline);
  // Covers the marks that no stream can be asked about, if they stand for at least `least` bytes
  // and no attached stream of their device is capturing.
  void fence_unreachable(std::size_t least = 0, Blocking blocking = Blocking::no);
  // The same ahead of need, once `least` bytes have been freed that way.
  void anticipate_unreachable(std::size_t least);
  // The same as `fence_unreachable` for the marks of device-synchronised timelines alone.
  void fence_device_synced(std::size_t least, Blocking blocking = Blocking::no);
  // The same ahead of need, if timelines other than `own` have such marks. An
  // event that is recorded only when the memory is needed has seldom passed by then.
  void anticipate(TimelineId own, std::size_t least);

  // Holds back a stream of `device` until the mark has passed. Fails if a capture is in the way.
  void follow(Mark mark, const Stream& stream, Streams& device);
  // An event that covers a recent mark, and will cover no later work. Null if none can be had.
  std::shared_ptr<Event> event_for(Mark mark);
  // `follow` for a stream of this device, by that event if there was one.
  void follow(Mark mark, const Event* event, const Stream& stream);
  // Asks the driver, without waiting.
  void poll(TimelineId timeline);
  // Whether the device has no work queued. False if it cannot be asked just now.
  bool is_idle(Streams& device);
  // Waits for the work that it has queued. False at the deadline, or if it cannot be asked.
  bool falls_idle_by(Streams& device, Deadline deadline);
  [[nodiscard]] const Fence* oldest_fence(TimelineId timeline) const;
  [[nodiscard]] std::size_t bytes_behind_oldest_fence(TimelineId timeline) const;

  StreamTable streams;
  Captures captures{streams};

 private:
  using Slot = StreamTable::Slot;

  TimelineId meet(StreamName name);
  void join(TimelineId timeline, StreamHandle handle);
  void order_after(Mark mark, Streams& device, StreamHandle handle);
  [[nodiscard]] bool may_fence_late(const Slot& slot) const {
    return slot.attached && !captures.known(slot.timeline->device());
  }
  void take_over_device_synced();

  Counts& counts_;
  const std::function<void()> collect_;
  Tick clock_ = 0;
  TimelineId all_work_ = idle_timeline;  // Has the events of device-synchronised timelines.
  std::size_t synced_bytes_ = 0;         // Freed since `all_work_` last took them over.
  std::size_t unreachable_bytes_ = 0;    // Freed with no handle since `fence_unreachable`.
};

}  // namespace snug
