#pragma once

#include <functional>
#include <unordered_map>

#include "core/request.hpp"
#include "order/timeline.hpp"

namespace snug {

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

// A stream that is promised to live on.
struct Attachment {
  StreamName name;
  StreamHandle handle = nullptr;
  bool recyclable = false;
};

// The streams that a heap knows, each in the slot of its timeline.
class StreamTable {
 public:
  static constexpr TimelineId default_timeline = 1;

  struct Slot {
    std::unique_ptr<Timeline> timeline;  // Null while vacant.
    Tick floor = 0;                 // Marks up to here were a former stream's, and have passed.
    StreamHandle handle = nullptr;  // Valid while attached.
    bool attached = false;
    bool recyclable = false;
    bool device_synced = false;
    std::vector<PoolId> graphs;  // The pools whose graphs have work or memory of this stream.
  };

  // `make_room` hears beforehand that marks may name timelines below some count.
  StreamTable(Streams& device, Counts& counts, std::function<void(std::size_t)> make_room);

  // Zero if the stream has no timeline yet.
  TimelineId find(StreamId id) {
    if (id == default_stream_id) return default_timeline;
    return id == recent_id_ ? recent_ : look_up(id);
  }
  TimelineId find_or_add(StreamName name);
  // One of this device.
  TimelineId find_or_add(StreamId id) { return find_or_add({id, &device_}); }
  [[nodiscard]] StreamName name_of(const Stream& stream);

  Slot& operator[](TimelineId timeline) { return slots_[timeline]; }
  const Slot& operator[](TimelineId timeline) const { return slots_[timeline]; }
  [[nodiscard]] const std::vector<Slot>& slots() const { return slots_; }
  [[nodiscard]] Streams& device() const { return device_; }
  [[nodiscard]] bool on_own_device(TimelineId timeline) const {
    return &slots_[timeline].timeline->device() == &device_;
  }
  // Of the program's streams, the default one included.
  [[nodiscard]] std::size_t count() const {
    return 1 + by_id_.size() - by_id_.count(any_stream_id);
  }

  // Gives up the handle, with no driver call. Returns what it stood for, if anything.
  std::optional<Attachment> detach(StreamHandle handle);
  [[nodiscard]] std::optional<StreamId> attached_id(StreamHandle handle) const;
  [[nodiscard]] std::optional<StreamHandle> attached_handle(StreamId id);

  // Forgets the streams that are `done`, unless they are attached or a graph's.
  void retire(const std::function<bool(TimelineId)>& done, Tick now);
  [[nodiscard]] bool crowded() const { return by_id_.size() >= crowd_; }
  [[nodiscard]] bool has_seen_a_crowd() const { return added_ >= min_crowd; }

 private:
  static constexpr std::size_t min_crowd = 64;

  [[gnu::noinline]] TimelineId look_up(StreamId id);

  Streams& device_;
  Counts& counts_;
  const std::function<void(std::size_t)> make_room_;
  std::vector<Slot> slots_;
  std::unordered_map<StreamId, TimelineId> by_id_;
  StreamId recent_id_ = default_stream_id;
  TimelineId recent_ = default_timeline;
  std::size_t crowd_ = min_crowd;
  std::size_t added_ = 0;
};

}  // namespace snug
