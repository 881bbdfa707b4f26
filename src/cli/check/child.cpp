#include "cli/check/child.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <iostream>

#include "base/error.hpp"
#include "base/nap.hpp"
#include "base/text.hpp"

namespace snug::cli::check {
namespace {

// A message runs from this byte to the end of its line. _check.py writes the same.
constexpr char message_mark = '\x1e';
constexpr std::size_t most_output = 4 * kib;

std::string line_of(const Json& message) {
  return message.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

int must(int result, const char* call) {
  if (result < 0) fail_with_errno(call);
  return result;
}

[[noreturn]] void be_child(pid_t parent, int input, int printed,
                           const std::function<void()>& body) noexcept {
  report_on_failure([&] {
    // Either may have the number of a standard stream that the parent lacks.
    const int from = must(fcntl(input, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "fcntl");
    const int to = must(fcntl(printed, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "fcntl");
    must(dup2(from, STDIN_FILENO), "dup2");
    must(dup2(to, STDOUT_FILENO), "dup2");
    must(dup2(to, STDERR_FILENO), "dup2");
    must(fcntl(to, F_SETFL, O_APPEND), "fcntl");
    must(setpgid(0, 0), "setpgid");  // So that a compiler which it starts is killed with it.
    must(prctl(PR_SET_PDEATHSIG, SIGKILL), "prctl");
    const rlimit no_core_file{};
    must(setrlimit(RLIMIT_CORE, &no_core_file), "setrlimit");
    if (getppid() != parent) return;
    body();
    _exit(0);
  });
  _exit(1);
}

}  // namespace

Child::Child(const std::function<void()>& body) {
  std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, no status could be had.
  const int printed = must(memfd_create("snugalloc check", MFD_CLOEXEC), "memfd_create");
  std::array<int, 2> ends{};
  must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  const pid_t parent = getpid();
  pid_ = must(fork(), "fork");
  if (pid_ == 0) {
    close(ends[0]);
    be_child(parent, ends[1], printed, body);
  }
  close(ends[1]);
  // Only now, since a child does not inherit a Descriptor.
  input_ = Descriptor(ends[0], "socketpair");
  printed_ = Descriptor(printed, "memfd_create");
}

// Its memory should be free for the next one, but a process that is stuck in a driver never ends.
Child::~Child() {
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);
  const Deadline deadline = Clock::now() + std::chrono::milliseconds(500);
  while (waitpid(pid_, nullptr, WNOHANG) == 0 && Clock::now() < deadline) pause_briefly();
}

// If it has ended, the next poll says how.
void Child::tell(const Json& message) const {
  const std::string line = line_of(message);
  if (send(input_.get(), line.data(), line.size(), MSG_NOSIGNAL) < 0 && errno != EPIPE &&
      errno != ECONNRESET)
    fail_with_errno("send");
}

std::optional<Json> Child::poll(Deadline deadline, const Stop& if_late) {
  // First, so that its last words are not missed.
  const std::optional<std::string> ended = ending();
  const bool late = Clock::now() >= deadline;
  if (std::optional<Json> message = next_message()) return message;
  if (!ended && !late) return {};
  output_ += std::exchange(unparsed_, {});
  return message_of(ended ? Stop(Outcome::failed, "its process {}", *ended) : if_late);
}

Json Child::wait(Deadline deadline, const Stop& if_late) {
  for (;; pause_briefly()) {
    if (std::optional<Json> message = poll(deadline, if_late)) return *message;
  }
}

std::string Child::take_output() {
  const std::string all = std::exchange(output_, {});
  return std::string(trimmed(all.substr(minus_or_zero(all.size(), most_output))));
}

std::optional<Json> Child::next_message() {
  std::array<char, 64 * kib> bytes;
  for (auto count = std::ssize(bytes); count == std::ssize(bytes); read_ += count) {
    count = pread(printed_.get(), bytes.data(), bytes.size(), read_);
    if (count < 0) fail_with_errno("pread");
    unparsed_.append(bytes.data(), static_cast<std::size_t>(count));
  }
  for (std::size_t end = 0; (end = unparsed_.find('\n')) != std::string::npos;) {
    const std::string line = unparsed_.substr(0, end + 1);
    unparsed_.erase(0, end + 1);
    const std::size_t mark = line.rfind(message_mark);
    Json message;
    if (mark != std::string::npos) message = Json::parse(line.substr(mark + 1), nullptr, false);
    output_ += message.is_object() ? line.substr(0, mark) : line;
    if (message.is_object()) return message;
  }
  return {};
}

// It is not reaped, so its number stays its own.
std::optional<std::string> Child::ending() const {
  siginfo_t info{};
  must(waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOHANG | WNOWAIT), "waitid");
  if (info.si_pid == 0) return {};
  if (info.si_code == CLD_EXITED) return fmt::format("ended with status {}", info.si_status);
  return fmt::format("was ended by signal {} ({})", info.si_status, strsignal(info.si_status));
}

void pause_briefly() {
  nap(std::chrono::milliseconds(2));
}

void tell_parent(const Json& message) {
  const std::string line = message_mark + line_of(message);
  if (write(STDOUT_FILENO, line.data(), line.size()) < 0) fail_with_errno("write");
}

Json hear_parent() {
  std::string line;
  return std::getline(std::cin, line) ? Json::parse(line) : Json();
}

Json outcome_of(const std::function<std::string()>& run) {
  try {
    return message_of(Stop(Outcome::passed, "{}", run()));
  } catch (const Stop& stop) {
    return message_of(stop);
  } catch (const Failure& failure) {
    const bool full = failure.cause() == Cause::out_of_memory;
    return message_of(Stop(full ? Outcome::unchecked : Outcome::failed, "{}", failure.what()));
  } catch (const std::bad_alloc&) {
    return message_of(Stop(Outcome::unchecked, "the host is out of memory"));
  }
}

Json message_of(const Stop& stop) {
  return {{"outcome", stop.outcome}, {"detail", stop.what()}};
}

Result result_of(Subject subject, const Json& message, std::string output) {
  return {std::move(subject), message.at("outcome"), message.at("detail"), std::move(output)};
}

}  // namespace snug::cli::check
