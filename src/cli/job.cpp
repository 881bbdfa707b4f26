#include "cli/job.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/printable.hpp"
#include "runtime/proc.hpp"

namespace snug::cli {

// The kernel says who listens, so no other process is asked anything, or waited for.
Job::Job(pid_t pid) : pid_(pid) {
  const std::optional<uid_t> user = proc::user_of(pid);
  if (!user) fail(Cause::invalid_argument, "there is no process {}", pid);
  if (*user != geteuid()) {
    fail(Cause::invalid_argument, "process {} is another user's, and answers only that user", pid);
  }
  check_running();
  for (const std::string& socket : neighbours::all_sockets()) {
    Channel::Refusal refusal{};
    const std::optional<Channel> channel = Channel::connect(socket, refusal, /*wait=*/false);
    if (channel && channel->peer() == pid) sockets_.push_back(socket);
  }
  if (sockets_.empty()) {
    fail(Cause::unavailable,
         "process {} ({}) does not listen: it is not on snugalloc, has the setting neighbours:off, "
         "has not allocated yet, or has another SNUGALLOC_NEIGHBOURHOOD",
         pid, printable(proc::name_of(pid)));
  }
}

void Job::check_running() const {
  if (proc::is_stopped(pid_))
    fail(Cause::unavailable, "process {} is stopped, and cannot answer until it continues", pid_);
}

neighbours::Answer Job::ask(const std::string& socket, const neighbours::Question& question) {
  using State = neighbours::Neighbour::State;
  // Anything but its figures may have to wait for a heap, and so for the device.
  const std::chrono::seconds patience(question.verb == neighbours::Question::Verb::figures ? 5
                                                                                           : 30);
  const std::vector<neighbours::Neighbour> asked = neighbourhood_.ask({socket}, question, patience);
  if (asked.empty()) {
    fail(Cause::unavailable, "process {} ended, or destroyed its allocator, before it answered",
         pid_);
  }
  const neighbours::Neighbour& job = asked.front();
  if (job.state == State::silent) {
    check_running();
    fail(Cause::unavailable, "process {} did not answer within {} seconds", pid_, patience.count());
  }
  if (job.state == State::foreign) {
    fail(Cause::unsupported,
         "process {} is on another release of snugalloc; use the command that came with it", pid_);
  }
  if (const std::string_view refusal = job.answer.refusal.view(); !refusal.empty())
    fail(Cause::invalid_argument, "process {} refused: {}", pid_, printable(refusal));
  return job.answer;
}

}  // namespace snug::cli
