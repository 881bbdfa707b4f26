#pragma once

#include "features/spilling/calm.hpp"
#include "features/spilling/plan.hpp"
#include "features/spilling/streaming.hpp"

namespace snug::spilling {

// What a launch needs before it is queued.
enum class Step : std::uint8_t { none, move, trial, come_back };

// Decides when one heap's pages move, and how many. Under the heap's lock.
class Policy {
 public:
  // `launches` counts all of them, whether or not anybody is looking.
  Policy(Heap& heap, Memory& memory, Uses& uses, const std::atomic<Time>& launches, bool debug)
      : heap_(heap), memory_(memory), uses_(uses), launches_(launches), debug_(debug) {}

  // Moves begin, after a time in which the job has fitted.
  void start();
  // This notes the launch in `uses` too.
  Step step_for(const Launch& launch, const Uses::Named& named);

  [[nodiscard]] Survey survey(const Uses::Named& named) const {
    return {heap_, uses_, named, debug_};
  }
  Wish wish_of_a_launch();
  // For a request of the heap's own, or for somebody else's.
  Wish wish_for_room(std::size_t bytes, const Arena* lender);
  Wish wish_for_all() { return {.room = device_room(), .batch = unlimited, .spares_live = true}; }
  void note_move(std::size_t fetched, Streaming::Duration took, bool is_stuck);

  [[nodiscard]] bool is_calm() const { return calm.has_lasted(launches_); }
  std::size_t device_room();
  // For a while, what is free on the device is somebody else's.
  void leave_room_alone() { room_left_alone_until_ = Deadline::clock::now() + time_to_take_room; }
  [[nodiscard]] bool leaves_room_alone() const {
    return Deadline::clock::now() < room_left_alone_until_;
  }

  Streaming streaming;
  Streaming::Trial trial;  // That the last launch asked for.
  Calm calm;

 private:
  bool has_room_again();
  Step step_for_spilled(const Launch& launch, const Uses::Named& named);

  Heap& heap_;
  Memory& memory_;
  Uses& uses_;
  const std::atomic<Time>& launches_;
  const bool debug_;
  std::size_t peak_ = 0;      // Of allocated bytes, since the start.
  std::size_t ahead_ = 0;     // The room that the last request got beyond its need.
  std::size_t grown_to_ = 0;  // The bytes that were allocated with it.
  Time stuck_until_ = 0;
  Deadline room_left_alone_until_;
  // As things were when last asked.
  std::size_t capacity_ = 0;
  Time capacity_at_ = 0;
  Time longest_rest_ = 0;
  Time surveyed_at_ = 0;
};

}  // namespace snug::spilling
