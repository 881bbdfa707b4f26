#pragma once

#include "heap/arena.hpp"

namespace snug {

// Holds back a host that runs so far ahead of the device that unfinished frees multiply the heap.
//
// A wait costs the job nothing while the device has plenty queued behind the awaited event. The
// device may also be waiting for this very host, so every wait has a deadline, and the heap grows
// if that runs out. After many timeouts and few successes, requests stop waiting for a while.
class Pacer {
 public:
  Pacer(const Stats& stats, StreamOrder& order) : stats_(stats), order_(order) {}

  // Whether the arena is about to grow far, and the frees that have not finished would hold the
  // need.
  bool is_far_ahead(const Arena& arena, const Need& need);
  // Ends a stream's turn with an event, if requests have lately had to wait for other streams.
  // Those need events from well before them.
  void note_turn(TimelineId ended, TimelineId begun);

  // The oldest event that gives `own` more memory and leaves the device busy, or null. Now and then
  // a job that has waited before may also let the device run dry.
  std::shared_ptr<Event> choose(const Arena& arena, TimelineId own);
  // For a request that could trade its own stream's free pages, once they are idle. Null if they
  // are.
  std::shared_ptr<Event> choose_own(TimelineId own);
  void note_outcome(bool finished_in_time);
  void end_pause() { left_of_pause_ = 0; }

 private:
  bool sits_out();

  const Stats& stats_;
  StreamOrder& order_;
  std::size_t timeouts_ = 0;       // Each success halves it.
  std::size_t left_of_pause_ = 0;  // In chances to wait.
  std::size_t turns_with_events_ = 0;
  bool has_waited_ = false;
  std::uint64_t drained_at_ = 0;
};

}  // namespace snug
