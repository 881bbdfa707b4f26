#pragma once

#include <list>

#include "features/neighbours/desk.hpp"
#include "features/recording/recording.hpp"

namespace snug::neighbours {

// Carries out the questions that may take a while, in turn, on a thread of its own. No call but
// `stop` waits.
class Errands {
 public:
  Errands(Runtime& runtime, recording::Recording& recording, int index)
      : runtime_(runtime), recording_(recording), index_(index) {}

  // A trim brings the figures of `answer` up to date.
  void add(const Question& question, Channel caller, const Answer& answer);
  // Asks the driver about other libraries' pools, for the next look.
  void refresh_outside_pools();
  bool stop(std::optional<seconds> patience);

 private:
  struct Errand {
    Question question;
    Channel caller;
    Answer answer;
  };

  void work();
  void carry_out(const Question& question, Answer& answer);
  void trim_all(Answer& answer);

  Runtime& runtime_;
  recording::Recording& recording_;
  const int index_;
  std::atomic<bool> wants_refresh_ = false;
  std::mutex mutex_;  // Guards the list, and is held for nothing else.
  std::list<Errand> waiting_;
  Worker worker_{[this] { work(); }};
};

}  // namespace snug::neighbours
