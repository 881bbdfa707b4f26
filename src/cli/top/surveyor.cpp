#include "cli/top/surveyor.hpp"

#include <span>

#include "backend/census.hpp"
#include "base/error.hpp"
#include "base/printable.hpp"
#include "cli/top/driver_figures.hpp"
#include "runtime/proc.hpp"

namespace snug::cli::top {
namespace {

using neighbours::Answer;
using neighbours::Neighbour;

void add_shares(std::span<const neighbours::Share> shares, Portions& portions) {
  for (const neighbours::Share& share : shares) {
    if (share.name.view().empty()) continue;
    Portion& portion = portions[printable(share.name.view())];
    portion.bytes += share.bytes;
    portion.sleeping += share.asleep;
  }
}

void add_answer(const Answer& answer, Process& process) {
  // Each allocator tells of all that the process has outside the heaps.
  process.figures.outside = 0;
  process.libraries.clear();
  for (const FigureName& figure : figure_names)
    process.figures.*figure.member += answer.figures.*figure.member;
  add_shares(answer.tags, process.tags);
  add_shares(answer.libraries, process.libraries);
  add_shares(answer.lines, process.lines);
  process.history.resize(std::max<std::size_t>(process.history.size(), answer.samples));
  for (std::size_t age = 0; age < answer.samples; ++age) {
    const neighbours::Sample& sample = answer.history.at(answer.samples - 1 - age);
    process.history[age].live += sample.live;
    process.history[age].held += sample.held;
  }
  process.is_recording |= answer.is_recording != 0;
  process.age = std::max(process.age, std::chrono::milliseconds(answer.age_ms));
}

// Neighbours come in the order of their pids. The figures of only some allocators would mislead.
void add_neighbour(const Neighbour& neighbour, std::vector<Process>& processes) {
  if (neighbour.pid == 0 || processes.empty() || processes.back().pid != neighbour.pid)
    processes.push_back({.pid = neighbour.pid});
  Process& process = processes.back();
  if (neighbour.state == Neighbour::State::foreign) {
    process = {.pid = neighbour.pid, .state = Process::State::foreign};
  } else if (neighbour.state == Neighbour::State::silent) {
    const bool stopped = proc::is_stopped(neighbour.pid);
    process = {.pid = neighbour.pid,
               .state = stopped ? Process::State::stopped : Process::State::silent};
  } else if (process.has_figures()) {
    add_answer(neighbour.answer, process);
  }
}

std::vector<DeviceCensus> census_with(std::vector<std::string>& warnings) {
  std::vector<DeviceCensus> census;
  try {
    census = take_census();
  } catch (const Failure& failure) {
    warnings.push_back(printable(failure.what()));
  }
  for (const DeviceCensus& device : census) {
    if (!device.error.empty()) warnings.push_back(printable(device.error));
  }
  std::erase_if(census, [](const DeviceCensus& device) { return device.identity.empty(); });
  return census;
}

void finish(Device& device) {
  for (Process& process : device.processes) {
    process.name = printable(proc::name_of(process.pid));
    process.command = printable(proc::command_of(process.pid));
  }
  // By pid, so that no row moves while it is being read.
  std::ranges::sort(device.processes, {}, [](const Process& process) {
    return std::pair(process.state == Process::State::other, process.pid);
  });
}

}  // namespace

Device& Surveyor::device_of(const Neighbour& neighbour, Devices& devices) const {
  if (neighbour.state == Neighbour::State::answered) {
    const Answer& answer = neighbour.answer;
    Device& device = devices[std::string(answer.identity.view())];
    if (device.name.empty()) device.name = printable(answer.device_name.view());
    // A simulated device has no size unless it is given one.
    if (!device.total && answer.total > 0 && answer.total < max_bytes) device.total = answer.total;
    return device;
  }
  for (auto& [identity, device] : devices) {
    if (neighbours::is_socket_for(neighbour.socket, identity)) return device;
  }
  for (const auto& [identity, device] : earlier_) {
    if (neighbours::is_socket_for(neighbour.socket, identity))
      return devices[identity] = {.name = device.name, .total = device.total};
  }
  return devices[neighbours::is_socket_for(neighbour.socket, "host") ? "host" : ""];
}

Survey Surveyor::take(std::chrono::milliseconds patience) {
  Survey survey;
  const std::vector<Neighbour> asked = neighbourhood_.ask(neighbours::all_sockets(), {}, patience);
  const std::vector<DeviceCensus> census = census_with(survey.warnings);
  Devices devices;
  for (const DeviceCensus& each : census) devices[each.identity].name = printable(each.name);
  // First the devices that answers name, so that the others' sockets can be matched with them.
  for (const Neighbour& each : asked) {
    if (each.state == Neighbour::State::answered) device_of(each, devices);
  }
  for (const Neighbour& each : asked) add_neighbour(each, device_of(each, devices).processes);
  for (const DeviceCensus& each : census) add_driver_figures(each, devices[each.identity]);
  earlier_ = devices;

  // The driver's devices in its order, then the rest, and last the unknown one.
  const auto move_over = [&](const std::string& identity) {
    auto found = devices.extract(identity);
    if (!found) return;
    found.mapped().id = printable(found.key());
    finish(survey.devices.emplace_back(std::move(found.mapped())));
  };
  for (const DeviceCensus& each : census) move_over(each.identity);
  for (const auto& each : earlier_) {
    if (!each.first.empty()) move_over(each.first);
  }
  move_over("");
  return survey;
}

}  // namespace snug::cli::top
