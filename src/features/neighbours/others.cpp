#include "features/neighbours/others.hpp"

#include <fmt/ranges.h>
#include <unistd.h>

#include "base/text.hpp"
#include "runtime/proc.hpp"

namespace snug::neighbours {
namespace {

constexpr std::size_t most_listed = 8;

// The largest first, after those that may hold anything.
using Entries = std::multimap<std::size_t, std::string, std::greater<>>;

std::string process(pid_t pid) {
  if (pid == 0) return "a process";
  const std::string name = proc::name_of(pid);
  return fmt::format("process {}{}", pid, name.empty() ? "" : fmt::format(" ({})", quote(name)));
}

std::string joined(const Entries& entries, std::string_view separator) {
  std::vector<std::string> parts;
  for (const auto& [bytes, text] : entries) {
    if (parts.size() < most_listed) parts.push_back(text);
  }
  if (entries.size() > most_listed)
    parts.push_back(fmt::format("{} more", entries.size() - most_listed));
  return fmt::format("{}", fmt::join(parts, separator));
}

void add(Entries& entries, const Neighbour& neighbour, std::optional<std::size_t> used) {
  const Figures& figures = neighbour.answer.figures;
  if (neighbour.state == Neighbour::State::answered) {
    entries.emplace(figures.held,
                    fmt::format("{} holds {} ({} live)", process(neighbour.pid),
                                format_size(figures.held), format_size(figures.live)));
    return;
  }
  entries.emplace(used.value_or(unlimited),
                  fmt::format("{} {}{}", process(neighbour.pid),
                              used ? fmt::format("holds {}, but ", format_size(*used)) : "",
                              neighbour.state == Neighbour::State::silent
                                  ? "does not answer, and may be stopped"
                                  : "is on another release of snugalloc"));
}

// A process may have several allocators.
std::vector<Neighbour> merged_by_process(const std::vector<Neighbour>& neighbours) {
  std::vector<Neighbour> merged;
  for (const Neighbour& each : neighbours) {
    const auto same = std::ranges::find(merged, each.pid, &Neighbour::pid);
    if (same == merged.end() || each.pid == 0 || same->state != each.state) {
      merged.push_back(each);
      continue;
    }
    same->answer.figures.held += each.answer.figures.held;
    same->answer.figures.live += each.answer.figures.live;
  }
  return merged;
}

}  // namespace

std::string describe_others(const std::vector<Neighbour>& neighbours,
                            const std::vector<DeviceCensus::Process>& counted) {
  using Process = DeviceCensus::Process;
  // In a container, the driver may give the host's numbers, which mean other processes here.
  const bool same_numbers = std::ranges::count(counted, getpid(), &Process::pid) > 0;
  Entries entries;
  for (const Neighbour& each : merged_by_process(neighbours)) {
    const auto found = std::ranges::find(counted, each.pid, &Process::pid);
    add(entries, each, same_numbers && found != counted.end() ? found->used : std::nullopt);
  }
  Entries unnamed;
  for (const auto& [pid, used] : counted) {
    const std::string size = used ? format_size(*used) : "an unknown amount";
    if (!same_numbers) {
      unnamed.emplace(used.value_or(0), size);
    } else if (pid != getpid() && std::ranges::count(neighbours, pid, &Neighbour::pid) == 0) {
      entries.emplace(used.value_or(0), fmt::format("{} holds {}", process(pid), size));
    }
  }
  std::string text;
  if (!entries.empty())
    text = fmt::format(" Other processes on this device: {}.", joined(entries, "; "));
  if (unnamed.size() > 1) {
    text += fmt::format(" The driver counts {} processes there, with this one, which hold {}.",
                        unnamed.size(), joined(unnamed, ", "));
  }
  return text;
}

}  // namespace snug::neighbours
