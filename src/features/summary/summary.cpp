#include "features/summary/summary.hpp"

#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "base/text.hpp"

namespace snug::summary {
namespace {

// It takes nothing from malloc, since a signal handler calls it: a line fits the buffer's own
// room, and a size that of a string.
fmt::memory_buffer line_on(const LockedHeap& heap, const WholeRun& run, const char* rank) {
  const Counts& counts = run.counts;
  if (counts.allocations == 0 && counts.out_of_memory == 0 && run.peak_held == 0)
    return fmt::memory_buffer();
  fmt::memory_buffer line = name_of_process(rank);
  const fmt::appender out(line);
  fmt::format_to(out, ", {}:{}", heap.backend().name(), heap.index());
  if (heap.kind() != Kind::device) fmt::format_to(out, " {}", name_of(heap.kind()));
  fmt::format_to(out, ": peak live {}, peak held {}", format_size(run.peak_live),
                 format_size(run.peak_held));
  if (run.peak_live >= mib) {
    fmt::format_to(out, " ({:.3f}x)",
                   static_cast<double>(run.peak_held) / static_cast<double>(run.peak_live));
  }
  if (run.peak_spilled > 0) fmt::format_to(out, ", peak spilled {}", format_size(run.peak_spilled));
  fmt::format_to(out, ", {} allocations, {} driver calls", counts.allocations, counts.driver_calls);
  if (counts.out_of_memory > 0) fmt::format_to(out, ", {} out of memory", counts.out_of_memory);
  if (counts.moves > 0 || counts.moves_timed_out > 0) {
    fmt::format_to(out, "; {} moves took {} to the host and {} back", counts.moves,
                   format_size(counts.moved_out), format_size(counts.moved_in));
  }
  if (counts.moves_timed_out > 0)
    fmt::format_to(out, ", and {} more timed out", counts.moves_timed_out);
  line.push_back('\n');
  return line;
}

// Both are set before the handler is.
const Runtime* watched = nullptr;
std::array<char, 32> watched_rank{};

// A pipe that nobody reads must not keep the process alive.
bool stderr_has_room() {
  pollfd output{.fd = STDERR_FILENO, .events = POLLOUT};
  return poll(&output, 1, 0) == 1 && output.revents == POLLOUT;
}

void on_sigterm(int signal) {
  // A later handler of the program's may pass the signal on, and then it decides how to end.
  struct sigaction current{};
  if (sigaction(signal, nullptr, &current) != 0 || current.sa_handler != on_sigterm) return;
  const int error = errno;
  watched->heaps.for_each_started([](const LockedHeap& heap) {
    const fmt::memory_buffer line =
        line_on(heap, heap.stats_without_lock().whole_run(), watched_rank.data());
    if (stderr_has_room()) std::ignore = write(STDERR_FILENO, line.data(), line.size());
  });
  std::signal(signal, SIG_DFL);
  std::raise(signal);
  errno = error;
}

}  // namespace

bool is_asked_for() {
  const char* asked = std::getenv("SNUGALLOC_SUMMARY");
  return asked != nullptr && asked == std::string_view("1");
}

fmt::memory_buffer name_of_process(const char* rank) {
  fmt::memory_buffer name;
  fmt::format_to(fmt::appender(name), "snugalloc: process {}", getpid());
  if (rank != nullptr && *rank != '\0') fmt::format_to(fmt::appender(name), ", rank {}", rank);
  return name;
}

void print(Runtime& runtime) {
  std::string lines;
  runtime.heaps.for_each_started([&](LockedHeap& heap) {
    lines += fmt::to_string(line_on(heap, heap.stats().whole_run(), std::getenv("RANK")));
  });
  // One write, so that the lines of several ranks do not mix.
  std::fputs(lines.c_str(), stderr);
}

void print_at_sigterm(Runtime& runtime) {
  struct sigaction action{};
  if (sigaction(SIGTERM, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
  watched = &runtime;
  if (const char* rank = std::getenv("RANK"))
    std::string_view(rank).copy(watched_rank.data(), watched_rank.size() - 1);
  action = {};
  action.sa_handler = on_sigterm;
  action.sa_flags = SA_RESTART;
  SNUG_CHECK(sigaction(SIGTERM, &action, nullptr) == 0);
}

}  // namespace snug::summary
