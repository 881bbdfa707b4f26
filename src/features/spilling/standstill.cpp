#include "features/spilling/standstill.hpp"

namespace snug::spilling {

bool Backoff::is_over() {
  const std::scoped_lock lock(mutex_);
  if (timeouts_ == 0) return true;
  if (Deadline::clock::now() < until_) return false;
  std::erase_if(late_, [](const auto& event) { return event->has_passed(); });
  return late_.empty();
}

void Backoff::note_timeout(Graphs::Events late) {
  const std::scoped_lock lock(mutex_);
  // One long kernel needs no pause beyond its end.
  const bool pauses = late.empty() || timeouts_ > 0;
  timeouts_ = std::min(timeouts_ + 1, most_pause_doublings);
  until_ = Deadline::clock::now() + (move_deadline * (pauses ? 1 << timeouts_ : 0));
  late_ = std::move(late);
}

void Backoff::clear() {
  const std::scoped_lock lock(mutex_);
  timeouts_ = 0;
  late_.clear();
}

Standstill::Standstill(Traffic& traffic, LockedHeap& locked)
    : heap(locked, std::defer_lock), traffic_(traffic) {
  undo_on_failure([&] { state_ = stop(); }, [&] { traffic_.gate.open(); });
  if (state_ != State::late) return;
  traffic_.backoff.note_timeout();
  if (heap.try_lock()) ++heap->stats.counts.moves_timed_out;
}

Standstill::State Standstill::stop() {
  if (!closed_) return State::late;
  {
    std::unique_lock lock(traffic_.runtime.heaps.mutex(), std::defer_lock);
    if (!lock_by(lock, deadline_)) return State::late;
    bool in_time = true;
    // An old driver has one such event at a time.
    auto events = traffic_.graphs.cover_all_work([&](Streams& device, EventHandle event) {
      while (in_time && !device.try_record_device(event)) {
        in_time = device.finish_stand_ins_by(deadline_) && Deadline::clock::now() < deadline_;
      }
      return in_time;
    });
    if (!events) return in_time ? State::refused : State::late;
    queued_ = std::move(*events);
  }
  if (!lock_by(heap, deadline_)) return State::late;
  // One may have begun since. The next has to wait for the heap.
  if (!heap->order.captures.any()) return State::stopped;
  heap.unlock();
  return State::refused;
}

bool Standstill::wait() {
  if (state_ != State::stopped) return state_ == State::quiet;
  const auto passes = [&](const auto& event) { return event->wait_until(deadline_); };
  if (planted("pages_move_under_queued_work") || std::ranges::all_of(queued_, passes)) {
    state_ = State::quiet;
    traffic_.backoff.clear();
    return true;
  }
  state_ = State::late;
  ++heap->stats.counts.moves_timed_out;
  traffic_.backoff.note_timeout(std::move(queued_));
  return false;
}

bool Standstill::finds_quiet() const {
  const Deadline soon = Deadline::clock::now() + cost_of_a_standstill;
  return std::ranges::all_of(queued_, [&](const auto& event) { return event->wait_until(soon); });
}

Standstill::~Standstill() {
  queued_.clear();
  if (heap) heap.unlock();
  if (closed_) traffic_.gate.open();
}

}  // namespace snug::spilling
