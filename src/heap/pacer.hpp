#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "heap/account.hpp"
#include "heap/stream_order.hpp"

namespace snug {

// Holds back a host that runs so far ahead of the device that unfinished frees multiply the heap.
//
// A wait costs the job nothing while the device has plenty queued behind the awaited event. The
// device may also be waiting for this very host, so every wait has a deadline, and the heap grows
// if that runs out. After several in a row, requests stop waiting: twice as many each time.
class Pacer {
 public:
  using Duration = std::chrono::steady_clock::duration;
  // Of all waits for one request.
  static constexpr Duration longest_wait = std::chrono::milliseconds(50);
  // Of frees behind an event. Writing and reading this much takes the fastest device several times
  // as long as the host needs to wake and launch again.
  static constexpr std::size_t plenty_queued = 512 * mib;

  // A first, quick test for the next.
  static bool may_be_far_ahead(const Account& account, std::size_t size);
  // Whether enough is pending to show that the device is behind.
  static bool has_backlog(const Account& account);
  // Whether an arena should wait rather than grow by `size`. Other streams have `busy` bytes free.
  bool is_far_ahead(const Account& account, std::size_t size, std::size_t busy);
  // Whether a stream's turn should end with an event, since requests have lately had to wait for
  // other streams. Those need events from well before them.
  bool wants_event_for_turn();

  // The oldest event that gives `own` more memory and leaves the device busy, or null. Events of a
  // distrusted stream, or of `own`, matter only if blocks are `pending`. Now and then, by the
  // total of bytes `freed`, a job that has waited before may also let the device run dry.
  std::shared_ptr<Event> choose(const StreamOrder& order, TimelineId own, bool pending,
                                std::uint64_t freed);
  void note_outcome(bool finished_in_time);
  void end_pause() { left_of_pause_ = 0; }

 private:
  std::size_t timeouts_ = 0;       // Each success halves it.
  std::size_t left_of_pause_ = 0;  // In chances to wait.
  std::size_t turns_with_events_ = 0;
  bool has_waited_ = false;
  std::uint64_t drained_at_ = 0;
};

}  // namespace snug
