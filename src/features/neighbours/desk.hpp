#pragma once

#include <list>

#include "features/neighbours/protocol.hpp"
#include "features/neighbours/tuning.hpp"
#include "runtime/channel.hpp"
#include "runtime/worker.hpp"

namespace snug::neighbours {

// A socket, and the thread that takes questions at it. No caller can make it wait.
class Desk {
 public:
  // Neither may wait. `tick` runs once in each sampling period.
  struct Clerk {
    std::function<void(const Question&, Channel)> take;
    std::function<void()> tick;
  };

  Desk(std::string_view socket, Clerk clerk);
  ~Desk() { stop({}); }
  Desk(const Desk&) = delete;
  Desk& operator=(const Desk&) = delete;

  // For good, as Worker::stop.
  bool stop(std::optional<seconds> patience);

 private:
  void serve();
  // Waits for something to do, and does it. False once stopped.
  bool serve_once();
  void hear(Channel caller);

  const std::string socket_;
  const Clerk clerk_;
  Descriptor listener_;
  std::atomic<bool> stopping_ = false;
  std::list<Channel> callers_;  // Oldest first. The thread's own, and so is the time.
  Clock::time_point next_tick_;
  Worker worker_{[this] { serve(); }};
};

// One that has gone meanwhile needs no answer.
inline void reply(const Channel& caller, const Answer& answer) {
  static_cast<void>(caller.send(answer, {}, /*wait=*/false));
}

}  // namespace snug::neighbours
