#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "backend/backend.hpp"
#include "heap/notices.hpp"
#include "heap/timeline.hpp"

namespace snug {

// A stream passed to the call in progress, and for that long known to be alive.
struct Stream {
  StreamHandle handle = nullptr;
  StreamId id = default_stream_id;
  bool per_thread = false;
  bool recyclable = false;
  bool capturing = false;  // Its id is then made up, until the heap has admitted it.
};

[[noreturn]] inline void refuse_capturing(const char* action) {
  fail(Cause::unsupported,
       "cannot {} on a stream that is capturing a graph, unless snug_begin_capture has named a "
       "pool for it",
       action);
}

// A graph capture that has been announced.
struct Capture {
  PoolId pool = no_pool;
  Streams* device = nullptr;

  bool operator==(const Capture&) const = default;
};

// Stands for all work queued on the device. It has no handle.
inline constexpr StreamId any_stream_id = std::numeric_limits<StreamId>::max();

// A stream remembered beyond the call. It may be destroyed at any time, so its handle is not kept.
struct StreamName {
  StreamId id = default_stream_id;
  Streams* device = nullptr;

  bool operator==(const StreamName&) const = default;

  // Names of our own making, above the drivers' ids. Each heap knows its own device's default
  // stream and all its work by the usual ids; these name those of any device.
  static StreamName default_of(Streams& device) { return {made_up | to_address(&device), &device}; }
  static StreamName all_of(Streams& device) { return {default_of(device).id + 1, &device}; }

 private:
  static constexpr StreamId made_up = StreamId{1} << 63;
};

struct Attachment {
  StreamName name;
  StreamHandle handle = nullptr;
  bool recyclable = false;
};

// Issues marks and learns when streams have passed them. The event that proves a mark is recorded:
//  - late, when somebody asks, if the stream is attached, that is, promised to live on;
//  - at once, if it is not, while the caller still vouches for the handle;
//  - over the whole device, as a last resort, if no live handle was at hand when the mark was made.
//
// Where the driver has no ids, all streams that ever have one handle share a timeline, and each
// call orders its stream after the timeline's latest event, so that they do behave as one. An
// attached stream cannot be replaced, and needs that only once.
//
// Any stream may join an announced capture at any moment, so while there is one, only a stream that
// the caller has passed gets an event.
class StreamOrder {
 public:
  static constexpr TimelineId default_timeline = 1;

  StreamOrder(Streams& device, Counts& counts);

  // Zero if the stream has no timeline yet.
  TimelineId find(StreamId id) {
    if (id == default_stream_id) return default_timeline;
    return id == recent_id_ ? recent_ : look_up(id);
  }
  // Gives the stream a timeline below `timeline_count() + 1`.
  TimelineId add(StreamName name);
  [[nodiscard]] StreamName name_of(const Stream& stream);
  [[nodiscard]] Streams& device() const { return device_; }
  [[nodiscard]] bool on_own_device(TimelineId timeline) const {
    return &slots_[timeline].timeline->device() == &device_;
  }
  [[nodiscard]] std::size_t timeline_count() const { return slots_.size(); }
  // Of the program's streams that are known just now, the default one included.
  [[nodiscard]] std::size_t stream_count() const {
    return 1 + by_id_.size() - by_id_.count(any_stream_id);
  }

  void attach(TimelineId timeline, const Attachment& attachment);
  [[nodiscard]] bool attached(TimelineId timeline) const { return slots_[timeline].attached; }
  // Gives up the handle, with no driver call. Returns what it stood for, if anything.
  std::optional<Attachment> detach(StreamHandle handle);
  [[nodiscard]] std::optional<StreamId> attached_id(StreamHandle handle) const;
  [[nodiscard]] std::optional<StreamHandle> attached_handle(StreamId id);

  void begin_capture(const Capture& capture) { captures_.push_back(capture); }
  void end_capture(const Capture& capture);
  [[nodiscard]] const std::vector<Capture>& captures() const { return captures_; }
  // Also if an attached stream is capturing unannounced, which it asks the driver.
  [[nodiscard]] bool capturing(Streams& device) const;
  // A graph of the pool has work of this stream, or memory that is filed under it. The timeline is
  // not given to another stream until all such pools are forgotten.
  void note_capture(TimelineId timeline, PoolId pool);
  void forget_captures(PoolId pool);
  [[nodiscard]] bool captured(TimelineId timeline) const {
    return !slots_[timeline].graphs.empty();
  }

  // Orders a recyclable stream after every mark of its id, which an earlier stream may have made.
  void join(TimelineId timeline, StreamHandle handle);

  // The present point of a stream, for `bytes` freed there. `handle` is null if none is at hand.
  Mark mark(TimelineId timeline, StreamHandle handle, std::size_t bytes) {
    const Slot& slot = slots_[timeline];
    slot.timeline->advance(++clock_, bytes);
    if (slot.distrusted) distrusted_bytes_ += bytes;
    if (!slot.attached) {
      if (handle != nullptr) slot.timeline->fence(handle);
      if (handle == nullptr && !slot.distrusted) unreachable_bytes_ += bytes;
    }
    return {clock_, timeline};
  }
  // The present point of a stream that the caller does not vouch for.
  Mark mark_remote(TimelineId timeline, std::size_t bytes);
  // Other streams may be using what is freed on this one without having said so. From now on its
  // marks pass only by device-wide events, which are kept on the timeline `all_work`.
  void distrust(TimelineId timeline, TimelineId all_work) {
    slots_[timeline].distrusted = true;
    all_work_ = all_work;
  }
  [[nodiscard]] bool distrusted(TimelineId timeline) const { return slots_[timeline].distrusted; }

  [[nodiscard]] Tick now() const { return clock_; }

  // As far as is known, with no driver call.
  [[nodiscard]] bool passed(Mark mark) const { return mark.tick <= passed_up_to(mark.timeline); }
  [[nodiscard]] Tick passed_up_to(TimelineId timeline) const;
  // What the stream itself has passed, even if it is distrusted.
  [[nodiscard]] Tick reached(TimelineId timeline) const;
  [[nodiscard]] bool finished(TimelineId timeline) const;

  // Covers the marks so far with an event on the caller's stream.
  void fence(TimelineId timeline, StreamHandle handle) { slots_[timeline].timeline->fence(handle); }
  void fence_if_attached(TimelineId timeline);
  // Covers the marks that no stream can be asked about, if they stand for at least `least` bytes
  // and no attached stream of their device is capturing.
  void fence_unreachable(std::size_t least = 0);
  // The same ahead of need, once `least` bytes have been freed that way, if it costs no wait.
  void anticipate_unreachable(std::size_t least) {
    if (unreachable_bytes_ >= least && !device_.record_device_may_wait()) fence_unreachable();
  }
  // The same as `fence_unreachable` for the marks of distrusted timelines alone.
  void fence_distrusted(std::size_t least);
  // The same ahead of need, if timelines other than `own` have such marks and it costs no wait. An
  // event that is recorded only when the memory is needed has seldom passed by then.
  void anticipate(TimelineId own, std::size_t least);
  // Holds back a stream of `device` until the mark has passed. Fails if a capture is in the way.
  void order_after(Mark mark, Streams& device, StreamHandle handle);
  // Asks the driver, without waiting.
  void poll(TimelineId timeline);
  // Waits for the events recorded so far.
  void wait(TimelineId timeline);
  [[nodiscard]] const Fence* oldest_fence(TimelineId timeline) const;
  [[nodiscard]] std::size_t bytes_behind_oldest_fence(TimelineId timeline) const {
    return slots_[timeline].timeline->bytes_behind_oldest_fence() +
           (timeline == all_work_ ? distrusted_bytes_ : 0);
  }

  // Forgets the streams that have passed all their marks and are not attached.
  void retire_finished();
  [[nodiscard]] bool crowded() const { return by_id_.size() >= crowd_; }
  [[nodiscard]] bool has_seen_a_crowd() const { return added_ >= min_crowd; }

 private:
  struct Slot {
    std::unique_ptr<Timeline> timeline;  // Null while vacant.
    Tick floor = 0;                 // Marks up to here were a former stream's, and have passed.
    StreamHandle handle = nullptr;  // Valid while attached.
    bool attached = false;
    bool recyclable = false;
    bool distrusted = false;
    std::vector<PoolId> graphs;
  };
  static constexpr std::size_t min_crowd = 64;

  [[gnu::noinline]] TimelineId look_up(StreamId id);
  [[nodiscard]] bool announced(const Streams& device) const;
  [[nodiscard]] bool may_fence_late(const Slot& slot) const {
    return slot.attached && !announced(slot.timeline->device());
  }
  void take_over_distrusted();

  Streams& device_;
  Counts& counts_;
  Tick clock_ = 0;
  std::vector<Slot> slots_;
  std::unordered_map<StreamId, TimelineId> by_id_;
  StreamId recent_id_ = default_stream_id;
  TimelineId recent_ = default_timeline;
  std::size_t crowd_ = min_crowd;
  std::size_t added_ = 0;
  std::vector<Capture> captures_;
  TimelineId all_work_ = idle_timeline;  // Until a timeline is distrusted.
  std::size_t distrusted_bytes_ = 0;     // Freed since `all_work_` last took them over.
  std::size_t unreachable_bytes_ = 0;    // Freed with no handle since `fence_unreachable`.
};

}  // namespace snug
