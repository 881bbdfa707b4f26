#pragma once

#include <map>
#include <mutex>

#include "features/neighbours/directory.hpp"
#include "features/neighbours/protocol.hpp"
#include "runtime/channel.hpp"

namespace snug::neighbours {

// One process of this user, on one device.
struct Neighbour {
  enum class State : std::uint8_t {
    answered,
    silent,   // It may be stopped.
    foreign,  // It is of another release, or has sent nonsense.
  };

  std::string socket;
  pid_t pid = 0;  // Zero if it is unknown.
  State state = State::silent;
  Answer answer;  // Empty unless it has answered. No number in it is above max_bytes.
};

// Asks neighbours. One that has let a deadline pass is not waited for again until it has answered.
// Thread-safe.
class Neighbourhood {
 public:
  // All at once. Those that have ended, or are another user's, are left out.
  std::vector<Neighbour> ask(const std::vector<std::string>& sockets, const Question& question,
                             std::chrono::milliseconds patience);

 private:
  // The process, if it still owes an answer.
  std::optional<pid_t> debtor_at(const std::string& socket);
  void forget_those_that_answered();

  std::mutex mutex_;
  std::map<std::string, Channel> overdue_;
};

}  // namespace snug::neighbours
