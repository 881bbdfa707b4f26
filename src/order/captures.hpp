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

// The graph captures that have been announced, and the streams that took part in them.
class Captures {
 public:
  explicit Captures(StreamTable& streams) : streams_(streams) {}

  void begin(const Capture& capture) { open_.push_back(capture); }
  void end(const Capture& capture) {
    const auto found = std::ranges::find(open_, capture);
    if (found != open_.end()) open_.erase(found);
  }
  [[nodiscard]] const std::vector<Capture>& open() const { return open_; }

  [[nodiscard]] bool announced(const Streams& device) const {
    return std::ranges::find(open_, &device, &Capture::device) != open_.end();
  }
  // Also if an attached stream is capturing unannounced, which it asks the driver.
  [[nodiscard]] bool under_way(Streams& device) const {
    return announced(device) || std::ranges::any_of(streams_.slots(), [&](const auto& slot) {
             return slot.attached && &slot.timeline->device() == &device &&
                    device.in_capture(slot.handle);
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
};

}  // namespace snug
