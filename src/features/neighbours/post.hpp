#pragma once

#include "features/neighbours/errands.hpp"
#include "features/neighbours/giver.hpp"
#include "features/neighbours/reporter.hpp"

namespace snug::neighbours {

// The features that neighbours have dealings with.
struct Household {
  Runtime& runtime;
  spilling::Spilling& spilling;
  recording::Recording& recording;
};

// Answers for one allocator on one device.
class Post {
 public:
  Post(const Household& household, int index);
  ~Post() { stop({}); }
  Post(const Post&) = delete;
  Post& operator=(const Post&) = delete;

  // For good, as Worker::stop.
  bool stop(std::optional<seconds> patience) {
    return desk_.stop(patience) && errands_.stop(patience) && giver.stop(patience);
  }

  const std::string identity;
  const std::string socket;
  Giver giver;
  std::atomic<int> claimants = 0;  // Threads that are waiting for what was given.
  std::atomic<int> hopefuls = 0;   // Those that wait without having given.
  std::atomic<int> lockers = 0;    // Those that are asking, and hold a heap's lock meanwhile.

 private:
  void take(const Question& question, Channel caller);

  const recording::Recording& recording_;
  Reporter reporter_;
  Errands errands_;
  Desk desk_;
};

}  // namespace snug::neighbours
