#include "order/timeline.hpp"

#include <span>

#include "base/check.hpp"

namespace snug {
namespace {

constexpr std::size_t max_fences = 8;
// An event that stands for this much stays put, so that its memory can be had before the rest.
constexpr std::size_t bytes_per_fence = 512 * mib;

}  // namespace

// The first event is made now, so that a free does not need memory when there is none.
Timeline::Timeline(StreamId id, Streams& device, Counts& counts)
    : id_(id), device_(device), counts_(counts) {
  if (device.reset_under_way() == Streams::Reset::none && !device.is_stopped()) has_spare(false);
}

bool Timeline::has_spare(bool needed) {
  if (!spare_.empty()) return true;
  try {
    ++counts_.event_calls;
    spare_.push_back(std::make_shared<Event>(device_));
  } catch (const Failure& failure) {
    if (needed || failure.cause() != Cause::out_of_memory) throw;
  }
  return !spare_.empty();
}

// Frees that nobody asks about keep moving one event forward. Once somebody has found it unfinished
// it stays put, or a stream that is always busy would never be seen to pass anything.
template <typename Record>
void Timeline::add_fence(const Record& record) {
  if (covered()) return;
  const bool movable = !fences_.empty() && fences_.back().event.use_count() == 1;
  const bool stays = movable && (newest_is_awaited_ || fences_.back().bytes >= bytes_per_fence);
  const bool wants_new = !movable || (stays && fences_.size() < max_fences);
  const bool move_newest = !wants_new || !has_spare(!movable);
  if (!move_newest) fences_.reserve(fences_.size() + 1);
  ++counts_.event_calls;
  if (!record((move_newest ? fences_.back().event : spare_.back())->handle())) return;
  if (!move_newest) {
    fences_.push_back({.event = std::move(spare_.back())});
    spare_.pop_back();
  }
  fences_.back().tick = coverable();
  if (latest_ <= horizon_) fences_.back().bytes += std::exchange(uncovered_bytes_, 0);
  newest_is_awaited_ = false;
}

std::size_t Timeline::bytes_behind_oldest_fence() const {
  std::size_t bytes = uncovered_bytes_;
  for (const Fence& fence : std::span(fences_).subspan(1)) bytes += fence.bytes;
  return bytes;
}

void Timeline::fence(StreamHandle stream) {
  if (covered() || device_.in_capture(stream)) return;
  add_fence([&](EventHandle event) {
    device_.record(event, stream);
    return true;
  });
}

void Timeline::fence_device(Blocking blocking) {
  add_fence([&](EventHandle event) {
    if (blocking == Blocking::no) return device_.try_record_device(event);
    device_.record_device(event);
    return true;
  });
}

void Timeline::poll() {
  while (!fences_.empty()) {
    const Fence& oldest = fences_.front();
    ++counts_.event_calls;
    bool done = false;
    // An event that cannot be asked, as when a capture began under it, must not block the stream's
    // memory for good. A later fence covers its marks.
    undo_on_failure(
        [&] {
          done = planted("event_taken_for_finished") || device_.query(oldest.event->handle());
        },
        [&] {
          (fences_.size() > 1 ? fences_[1].bytes : uncovered_bytes_) += oldest.bytes;
          fences_.erase(fences_.begin());
        });
    if (!done) {
      newest_is_awaited_ = true;
      return;
    }
    passed_ = planted("old_event_proves_later_frees") ? latest_ : oldest.tick;
    if (oldest.event.use_count() == 1) spare_.push_back(oldest.event);
    fences_.erase(fences_.begin());
  }
}

}  // namespace snug
