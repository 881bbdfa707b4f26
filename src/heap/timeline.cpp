#include "heap/timeline.hpp"

#include <algorithm>

namespace snug {
namespace {

constexpr std::size_t max_fences = 8;

}  // namespace

// Frees that nobody asks about keep moving one event forward. Once somebody has found it unfinished
// it stays put, or a stream that is always busy would never be seen to pass anything.
template <typename Record>
void Timeline::add_fence(const Record& record) {
  if (covered()) return;
  const bool move_newest = !fences_.empty() && fences_.back().event.use_count() == 1 &&
                           (!newest_is_awaited_ || fences_.size() >= max_fences);
  if (!move_newest) {
    fences_.reserve(fences_.size() + 1);
    if (spare_.empty()) {
      ++counts_.event_calls;
      spare_.push_back(std::make_shared<Event>(device_));
    }
  }
  ++counts_.event_calls;
  if (!record((move_newest ? fences_.back().event : spare_.back())->handle())) return;
  if (!move_newest) {
    fences_.push_back({.event = std::move(spare_.back())});
    spare_.pop_back();
  }
  fences_.back().tick = latest_;
  newest_is_awaited_ = false;
}

void Timeline::fence(StreamHandle stream) {
  add_fence([&](EventHandle event) { return device_.record(event, stream); });
}

void Timeline::fence_device() {
  add_fence([&](EventHandle event) {
    device_.record_device(event);
    return true;
  });
}

void Timeline::poll() {
  while (!fences_.empty()) {
    Fence& oldest = fences_.front();
    ++counts_.event_calls;
    if (!device_.query(oldest.event->handle())) {
      newest_is_awaited_ = true;
      return;
    }
    passed_ = oldest.tick;
    if (oldest.event.use_count() == 1) spare_.push_back(oldest.event);
    fences_.erase(fences_.begin());
  }
}

}  // namespace snug
