#include "base/error.hpp"
#include "base/printable.hpp"
#include "cli/commands.hpp"
#include "cli/job.hpp"
#include "features/recording/paths.hpp"

namespace snug::cli {
namespace {

// Of the path that the pattern gives in that process, with its last slash.
std::string directory_in(int pid, std::string pattern) {
  for (std::size_t at = 0; (at = pattern.find('%', at)) != std::string::npos;) {
    if (pattern.at(at + 1) == 'p') {
      pattern.replace(at, 2, std::to_string(pid));
    } else {
      at += 2;
    }
  }
  const std::string path = recording::path_of(pattern);
  return path.substr(0, path.rfind('/') + 1);
}

}  // namespace

int run_start_recording(int pid, const std::string& file) {
  const std::string pattern = recording::absolute_pattern(file);
  const neighbours::Question start{.verb = neighbours::Question::Verb::start_recording,
                                   .path = std::string_view(pattern)};
  if (start.path.view() != pattern)
    fail(Cause::invalid_argument, "cannot record to that file: its path is too long");
  Job job(pid);
  // An allocator that has been started through one of its devices says so on the others.
  bool started = false;
  for (const std::string& socket : job.sockets()) {
    if (job.ask(socket).is_recording != 0) continue;
    const std::string name(job.ask(socket, start).file_name.view());
    fmt::print("Process {} is recording to {}\n", pid,
               printable(directory_in(pid, pattern) + name));
    started = true;
  }
  if (!started) {
    fail(Cause::invalid_argument,
         "process {0} is recording already; 'snugalloc record {0} --stop' ends that", pid);
  }
  return exit_done;
}

int run_stop_recording(int pid) {
  Job job(pid);
  bool was_recording = false;
  for (const std::string& socket : job.sockets()) {
    if (job.ask(socket).is_recording == 0) continue;
    was_recording = true;
    job.ask(socket, {.verb = neighbours::Question::Verb::stop_recording});
  }
  fmt::print("Process {} {} recording.\n", pid, was_recording ? "has stopped" : "was not");
  return exit_done;
}

}  // namespace snug::cli
