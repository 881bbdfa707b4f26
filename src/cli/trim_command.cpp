#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/job.hpp"

namespace snug::cli {
namespace {

struct Holding {
  std::size_t device = 0;
  std::size_t pinned = 0;
};

Holding holding_of(Job& job, neighbours::Question::Verb verb) {
  Holding holding;
  for (const std::string& socket : job.sockets()) {
    const neighbours::Figures figures = job.ask(socket, {.verb = verb}).figures;
    holding.device += figures.held;
    holding.pinned += figures.pinned;
  }
  return holding;
}

}  // namespace

int run_trim(int pid) {
  Job job(pid);
  const Holding before = holding_of(job, neighbours::Question::Verb::figures);
  const Holding after = holding_of(job, neighbours::Question::Verb::trim);
  fmt::print("Process {} gave back {}, and holds {}.\n", pid,
             format_size(minus_or_zero(before.device, after.device)), format_size(after.device));
  if (after.pinned < before.pinned) {
    fmt::print("It also gave back {} of pinned memory.\n",
               format_size(before.pinned - after.pinned));
  }
  return exit_done;
}

}  // namespace snug::cli
