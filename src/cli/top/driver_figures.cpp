#include "cli/top/driver_figures.hpp"

#include "runtime/proc.hpp"

namespace snug::cli::top {
namespace {

// In a container the driver may give the host's numbers, and one of them can be that of some
// process here by chance. So all of them have to fit.
bool has_our_pids(const DeviceCensus& census, const std::vector<Process>& neighbours) {
  const auto is_listed = [&](const Process& neighbour) {
    return neighbour.pid != 0 &&
           std::ranges::count(census.processes, neighbour.pid, &DeviceCensus::Process::pid) > 0;
  };
  const auto is_here = [&](const DeviceCensus::Process& listed) {
    return listed.pid == 0 || std::ranges::count(neighbours, listed.pid, &Process::pid) > 0 ||
           proc::has_nvidia_driver_open(listed.pid);
  };
  return std::ranges::all_of(neighbours, is_listed) &&
         (proc::has_the_hosts_pids() || std::ranges::all_of(census.processes, is_here));
}

}  // namespace

void add_driver_figures(const DeviceCensus& census, Device& device) {
  if (census.total > 0) {
    device.total = census.total;
    device.used = census.used;
  }
  if (!has_our_pids(census, device.processes)) {
    device.unmatched = census.processes.size();
    return;
  }
  for (const auto& [pid, used] : census.processes) {
    if (pid == 0) continue;  // The driver hides it from this container.
    auto process = std::ranges::find(device.processes, pid, &Process::pid);
    if (process == device.processes.end())
      process = device.processes.insert(process, {.pid = pid, .state = Process::State::other});
    if (used) process->by_driver = process->by_driver.value_or(0) + *used;
  }
}

}  // namespace snug::cli::top
