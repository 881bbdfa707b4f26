#include "heap/pacer.hpp"

#include "placement/paged/paged.hpp"

namespace snug {

// Pending blocks pile up without end. A stream's free blocks are at most what it needs at once, and
// taking them makes streams run in turn, so there the heap may first double.
bool Pacer::is_far_ahead(const Arena& arena, const Need& need) {
  const std::size_t peak = arena.budget.peak_with(need);
  const auto exceeds_peak_by = [&](std::size_t excess) {
    return arena.usage.held() + need.size > peak + std::max(excess, tuning::least_excess);
  };
  if (need.zone == Zone::small || need.timeline == idle_timeline || arena.usage.pinned() ||
      order_.captures.any() || !exceeds_peak_by(peak / 4)) {
    return false;
  }
  // Neither the plain strategies nor the quarantine wait while the device has room.
  const auto* paged = dynamic_cast<const Paged*>(arena.strategy.get());
  if (paged == nullptr) return false;
  const std::size_t busy = paged->space().busy_bytes_except(need.timeline);
  const std::size_t awaited = arena.usage.awaited;
  if (awaited + busy < need.size) return false;
  if (busy == 0 || !exceeds_peak_by(peak)) return awaited >= tuning::least_backlog;
  turns_with_events_ = tuning::turns_after_a_wait;
  return true;
}

void Pacer::note_turn(TimelineId ended, TimelineId begun) {
  if (turns_with_events_ == 0) return;
  --turns_with_events_;
  order_.fence_if_attached(ended);
  order_.anticipate(begun, tuning::plenty_queued);
}

std::shared_ptr<Event> Pacer::choose(const Arena& arena, TimelineId own) {
  // The events of a device-synchronised stream, or of `own`, matter only to pending blocks.
  const bool pending = arena.usage.awaited >= tuning::least_backlog;
  const std::uint64_t freed = stats_.allocated.all.removed();
  const Fence* chosen = nullptr;
  const Fence* last = nullptr;
  for (TimelineId timeline = 1; timeline < order_.timeline_count(); ++timeline) {
    const bool frees_blocks = timeline != own && !order_.streams[timeline].device_synced;
    const Fence* fence = order_.oldest_fence(timeline);
    if (fence == nullptr || (!pending && !frees_blocks)) continue;
    if (order_.bytes_behind_oldest_fence(timeline) < tuning::plenty_queued) {
      if (frees_blocks && (last == nullptr || fence->tick < last->tick)) last = fence;
    } else if (chosen == nullptr || fence->tick < chosen->tick) {
      chosen = fence;
    }
  }
  // At the start of each step nothing is queued behind yet, and the heap would creep up. The total
  // wraps around after a reset of the statistics, which only allows one more such wait.
  const bool drains =
      chosen == nullptr && has_waited_ && freed - drained_at_ >= tuning::freed_per_drain;
  if (drains) chosen = last;
  if (chosen == nullptr || sits_out()) return nullptr;
  if (drains) drained_at_ = freed;
  return chosen->event;
}

std::shared_ptr<Event> Pacer::choose_own(TimelineId own) {
  const Fence* fence = order_.oldest_fence(own);
  return fence == nullptr || sits_out() ? nullptr : fence->event;
}

bool Pacer::sits_out() {
  if (left_of_pause_ == 0) return false;
  --left_of_pause_;
  return true;
}

void Pacer::note_outcome(bool finished_in_time) {
  has_waited_ = has_waited_ || finished_in_time;
  timeouts_ =
      finished_in_time ? timeouts_ / 2 : std::min(timeouts_ + 1, tuning::most_timeouts_counted);
  const bool pauses = !finished_in_time && timeouts_ >= tuning::timeouts_before_pause;
  left_of_pause_ = pauses ? std::size_t{1} << timeouts_ : 0;
}

}  // namespace snug
