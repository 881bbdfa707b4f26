#pragma once

#include "order/stream_table.hpp"

namespace snug {

[[noreturn]] inline void refuse_capturing(const char* action) {
  fail(Cause::unsupported,
       "cannot {} on a stream that is capturing a graph, unless snug_begin_capture has named a "
       "pool for it",
       action);
}

struct Capture {
  PoolId pool = no_pool;
  Streams* device = nullptr;

  bool operator==(const Capture&) const = default;
};

// The graph captures that have been announced or that the hooks have seen, and the streams that
// took part in the former.
class Captures {
 public:
  explicit Captures(StreamTable& streams) : streams_(streams) {}

  void begin(const Capture& capture) { open_.push_back(capture); }
  void end(const Capture& capture) {
    const auto found = std::ranges::find(open_, capture);
    if (found != open_.end()) open_.erase(found);
  }
  [[nodiscard]] const std::vector<Capture>& open() const { return open_; }

  // The devices on which the hooks see captures. Only an announced one has a pool to allocate from.
  void set_seen(std::vector<Streams*> devices, bool all) {
    seen_ = std::move(devices);
    all_are_seen_ = all;
  }

  [[nodiscard]] bool any() const { return !open_.empty() || !seen_.empty(); }
  // A reset forbids events as a capture does, and so counts as one.
  [[nodiscard]] bool known(const Streams& device) const {
    return std::ranges::find(open_, &device, &Capture::device) != open_.end() ||
           std::ranges::find(seen_, &device) != seen_.end() ||
           device.reset_under_way() != Streams::Reset::none;
  }
  // Unless the hooks know of none, it also asks the driver whether an attached stream is capturing.
  // That may have joined the capture of another device.
  [[nodiscard]] bool under_way(Streams& device) const {
    if (known(device)) return true;
    if (all_are_seen_ && seen_.empty()) return false;
    return std::ranges::any_of(streams_.slots(), [&](const auto& slot) {
      return slot.attached && &slot.timeline->device() == &device && device.in_capture(slot.handle);
    });
  }

  // The timeline is not given to another stream until all its pools are forgotten.
  void note(TimelineId timeline, PoolId pool) {
    std::vector<PoolId>& graphs = streams_[timeline].graphs;
    if (std::ranges::find(graphs, pool) == graphs.end()) graphs.push_back(pool);
  }
  void forget(PoolId pool) {
    for (TimelineId timeline = 0; timeline < streams_.slots().size(); ++timeline) {
      std::erase(streams_[timeline].graphs, pool);
    }
  }
  [[nodiscard]] bool took_part(TimelineId timeline) const {
    return !streams_[timeline].graphs.empty();
  }

 private:
  StreamTable& streams_;
  std::vector<Capture> open_;
  std::vector<Streams*> seen_;
  bool all_are_seen_ = false;
};

}  // namespace snug
