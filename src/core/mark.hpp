#pragma once

#include <cstdint>

namespace snug {

// A count of frees. One clock serves all streams of a heap, so a tick is never used twice.
using Tick = std::uint64_t;

// The heap's small number for a stream.
using TimelineId = std::uint32_t;
inline constexpr TimelineId idle_timeline = 0;  // Of memory that no queued work can touch.

// A point in a stream. Work queued before it may still use the memory that carries the mark.
struct Mark {
  Tick tick = 0;
  TimelineId timeline = idle_timeline;

  [[nodiscard]] bool usable_on(TimelineId user) const {
    return timeline == idle_timeline || timeline == user;
  }
};

// The mark that covers two marks which are usable on one stream.
inline Mark later(Mark a, Mark b) {
  return a.tick >= b.tick ? a : b;
}

}  // namespace snug
