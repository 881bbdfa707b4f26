#include "heap/pacer.hpp"

#include <algorithm>

namespace snug {
namespace {

constexpr std::size_t least_excess = 256 * mib;
constexpr std::size_t least_backlog = 16 * mib;
// The device takes some fifty times as long over this as it stands idle when it runs dry once.
constexpr std::size_t freed_per_drain = 16 * gib;
constexpr std::size_t timeouts_before_pause = 4;
constexpr std::size_t most_timeouts_counted = 12;
constexpr std::size_t turns_after_a_wait = 1024;

bool exceeds_peak(const Account& account, std::size_t size, std::size_t share) {
  const std::size_t peak = std::max(account.peak, account.allocated + size);
  return account.held() + size > peak + std::max(peak / share, least_excess);
}

}  // namespace

bool Pacer::may_be_far_ahead(const Account& account, std::size_t size) {
  return exceeds_peak(account, size, 4);
}

bool Pacer::has_backlog(const Account& account) {
  return account.awaited >= least_backlog;
}

// Pending blocks pile up without end. A stream's free blocks are at most what it needs at once, and
// taking them makes streams run in turn, so there the heap may first double.
bool Pacer::is_far_ahead(const Account& account, std::size_t size, std::size_t busy) {
  if (account.awaited + busy < size) return false;
  if (busy > 0 && exceeds_peak(account, size, 1)) {
    turns_with_events_ = turns_after_a_wait;
    return true;
  }
  return has_backlog(account) && may_be_far_ahead(account, size);
}

bool Pacer::wants_event_for_turn() {
  if (turns_with_events_ == 0) return false;
  --turns_with_events_;
  return true;
}

std::shared_ptr<Event> Pacer::choose(const StreamOrder& order, TimelineId own, bool pending,
                                     std::uint64_t freed) {
  const Fence* chosen = nullptr;
  const Fence* last = nullptr;
  for (TimelineId timeline = 1; timeline < order.timeline_count(); ++timeline) {
    const bool frees_blocks = timeline != own && !order.distrusted(timeline);
    const Fence* fence = order.oldest_fence(timeline);
    if (fence == nullptr || (!pending && !frees_blocks)) continue;
    if (order.bytes_behind_oldest_fence(timeline) < plenty_queued) {
      if (frees_blocks && (last == nullptr || fence->tick < last->tick)) last = fence;
    } else if (chosen == nullptr || fence->tick < chosen->tick) {
      chosen = fence;
    }
  }
  // At the start of each step nothing is queued behind yet, and the heap would creep up. The total
  // wraps around after a reset of the statistics, which only allows one more such wait.
  const bool drains = chosen == nullptr && has_waited_ && freed - drained_at_ >= freed_per_drain;
  if (drains) chosen = last;
  if (chosen == nullptr) return nullptr;
  if (left_of_pause_ > 0) {
    --left_of_pause_;
    return nullptr;
  }
  if (drains) drained_at_ = freed;
  return chosen->event;
}

// A device that is merely slow for a while gets a few tries before requests stop waiting.
void Pacer::note_outcome(bool finished_in_time) {
  has_waited_ = has_waited_ || finished_in_time;
  timeouts_ = finished_in_time ? timeouts_ / 2 : std::min(timeouts_ + 1, most_timeouts_counted);
  const bool pauses = !finished_in_time && timeouts_ >= timeouts_before_pause;
  left_of_pause_ = pauses ? std::size_t{1} << timeouts_ : 0;
}

}  // namespace snug
