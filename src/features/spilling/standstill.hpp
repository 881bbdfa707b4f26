#pragma once

#include "base/program_clock.hpp"
#include "features/graphs/graphs.hpp"
#include "features/spilling/tuning.hpp"
#include "features/spilling/work_gate.hpp"

namespace snug::spilling {

// Keeps work that waits for the host from costing every launch a deadline. Thread-safe.
class Backoff {
 public:
  // Whether a move may be tried. It asks the driver.
  bool is_over();
  // With the events that did not pass in time, if it came that far. They must pass first.
  void note_timeout(Graphs::Events late = {});
  void clear();

 private:
  std::mutex mutex_;
  Graphs::Events late_;
  unsigned timeouts_ = 0;  // In a row.
  Deadline until_;
};

// What it takes to stop one allocator's work.
struct Traffic {
  Runtime& runtime;
  Graphs& graphs;
  WorkGate gate;
  Backoff backoff;
};

// While it lives, no new work is queued, and one heap is locked. The thread must not be inside the
// gate. Each wait has the same deadline, since whatever it waits for may be waiting for this
// thread.
class Standstill {
 public:
  enum class State : std::uint8_t {
    stopped,  // Work that was queued before may be running.
    quiet,
    refused,  // It would break a capture, or cross a reset.
    late,
  };

  Standstill(Traffic& traffic, LockedHeap& locked);
  ~Standstill();
  Standstill(const Standstill&) = delete;
  Standstill& operator=(const Standstill&) = delete;

  [[nodiscard]] State state() const { return state_; }
  // Whether the heap is locked.
  [[nodiscard]] bool holds() const { return state_ <= State::quiet; }
  // For the queued work. True once there is none.
  bool wait();
  // Whether there is none to speak of. If there is, that counts as no timeout.
  [[nodiscard]] bool finds_quiet() const;
  [[nodiscard]] Deadline deadline() const { return deadline_; }

  HeapLock heap;

 private:
  State stop();

  Traffic& traffic_;
  const ProgramClock::Pause held_up_;
  const Deadline deadline_ = Deadline::clock::now() + move_deadline;
  const bool closed_ = traffic_.gate.close(deadline_);
  Graphs::Events queued_;
  State state_ = State::late;
};

}  // namespace snug::spilling
