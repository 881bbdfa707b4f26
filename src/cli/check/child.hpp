// Drivers run only in child processes, so that their crashes and hangs can be reported.
#pragma once

#include <functional>

#include "backend/backend.hpp"
#include "cli/check/result.hpp"
#include "runtime/descriptor.hpp"

namespace snug::cli::check {

using Clock = Deadline::clock;

// A forked process, which ends with this object or with its parent. The parent must have one thread
// and no driver.
class Child {
 public:
  explicit Child(const std::function<void()>& body);
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  [[nodiscard]] pid_t pid() const { return pid_; }
  void tell(const Json& message) const;
  // Its next message, if one has come. Once it has ended or the deadline has passed with none, this
  // gives one that says so, as a check that failed or, with `if_late`, had that outcome.
  std::optional<Json> poll(Deadline deadline, const Stop& if_late);
  Json wait(Deadline deadline, const Stop& if_late);
  // What else it has printed before that message.
  std::string take_output();

 private:
  std::optional<Json> next_message();
  [[nodiscard]] std::optional<std::string> ending() const;

  pid_t pid_ = 0;
  Descriptor input_;
  Descriptor printed_;  // A file, so that the child never waits for a reader.
  off_t read_ = 0;
  std::string unparsed_;
  std::string output_;
};

// Between two polls.
void pause_briefly();

// In a child. The second waits, and gives null if the parent has gone.
void tell_parent(const Json& message);
Json hear_parent();

// Runs a check, which returns the detail of its pass, and gives the message that says how it went.
Json outcome_of(const std::function<std::string()>& run);
Json message_of(const Stop& stop);
Result result_of(Subject subject, const Json& message, std::string output = {});

}  // namespace snug::cli::check
