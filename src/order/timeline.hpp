#pragma once

#include <algorithm>
#include <memory>

#include "backend/backend.hpp"
#include "base/error.hpp"
#include "base/hot_lines.hpp"
#include "core/mark.hpp"
#include "core/stats.hpp"

namespace snug {

class Event {
 public:
  explicit Event(Streams& device) : device_(device), handle_(device.create_event()) {}
  ~Event() {
    if (resets_ == device_.resets()) report_on_failure([&] { device_.destroy_event(handle_); });
  }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  [[nodiscard]] EventHandle handle() const { return handle_; }
  // One that a reset has ended counts as passed.
  [[nodiscard]] bool has_passed() const {
    return resets_ != device_.resets() || device_.query(handle_);
  }
  void wait() const { device_.wait(handle_); }
  // Holds back a stream of any device until this has passed.
  void hold_back(Streams& device, StreamHandle stream) const {
    device_.finish_stand_in(handle_);
    device.order_after(stream, handle_);
  }
  [[nodiscard]] bool wait_until(Deadline deadline) const {
    return device_.wait_until(handle_, deadline);
  }

 private:
  Streams& device_;
  const unsigned resets_ = device_.resets();
  EventHandle handle_;
};

// An event that proves a timeline's marks up to `tick`. Shared, so that a thread can wait for it
// without the heap's lock.
struct Fence {
  std::shared_ptr<Event> event;
  Tick tick = 0;
  std::size_t bytes = 0;  // Freed since the fence before.
};

enum class Blocking : bool { no, yes };

// What is known about the progress of one stream.
class Timeline {
 public:
  Timeline(StreamId id, Streams& device, Counts& counts);

  [[nodiscard]] StreamId id() const { return id_; }
  [[nodiscard]] Streams& device() const { return device_; }
  [[nodiscard]] Tick latest() const { return latest_; }
  [[nodiscard]] bool finished() const { return passed_ >= latest_; }
  [[nodiscard]] bool covered() const {
    return passed_ >= coverable() || (!fences_.empty() && fences_.back().tick >= coverable());
  }
  [[nodiscard]] Tick passed() const { return passed_; }
  [[nodiscard]] const Fence* oldest_fence() const {
    return fences_.empty() ? nullptr : fences_.data();
  }

  // The oldest that covers a tick, or null.
  [[nodiscard]] const Fence* fence_for(Tick tick) const {
    const auto found = std::ranges::lower_bound(fences_, tick, {}, &Fence::tick);
    return found == fences_.end() ? nullptr : &*found;
  }

  [[nodiscard]] std::size_t uncovered_bytes() const { return uncovered_bytes_; }
  // What has been freed after the oldest fence, which there must be.
  [[nodiscard]] std::size_t bytes_behind_oldest_fence() const;

  void list_hot(HotLines& lines) const { lines.add(latest_, uncovered_bytes_); }
  void advance(Tick tick, std::size_t bytes) {
    latest_ = tick;
    uncovered_bytes_ += bytes;
  }

  // New events prove no mark beyond this.
  void set_horizon(Tick tick) { horizon_ = tick; }
  // Covers every mark so far. `stream` is this timeline's, and alive. Does nothing under capture.
  void fence(StreamHandle stream);
  // The same with no stream at hand, at the price of covering the whole device.
  // Unless it may block, it does nothing while an old driver is busy with the last such event.
  void fence_device(Blocking blocking);
  void poll();
  // Destroys all events. Unless the stream is idle, what they covered needs new ones.
  void drop_events(bool idle) {
    for (const Fence& fence : fences_) uncovered_bytes_ += fence.bytes;
    fences_.clear();
    spare_.clear();
    if (!idle) return;
    passed_ = latest_;
    uncovered_bytes_ = 0;
  }

 private:
  [[nodiscard]] Tick coverable() const { return std::min(latest_, horizon_); }
  template <typename Record>
  void add_fence(const Record& record);
  bool has_spare(bool needed);

  StreamId id_;
  Streams& device_;
  Counts& counts_;
  Tick latest_ = 0;
  Tick passed_ = 0;
  Tick horizon_ = ~Tick{0};
  std::size_t uncovered_bytes_ = 0;
  std::vector<Fence> fences_;  // Oldest first.
  std::vector<std::shared_ptr<Event>> spare_;
  bool newest_is_awaited_ = false;
};

}  // namespace snug
