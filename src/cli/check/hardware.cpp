// Which checks run, and when: the driver first, then all devices side by side, and then the pairs.
#include "cli/check/hardware.hpp"

#include "backend/census.hpp"
#include "backend/registry.hpp"
#include "cli/check/checks.hpp"
#include "cli/check/facts.hpp"
#include "cli/check/lane.hpp"

namespace snug::cli::check {
namespace {

constexpr std::chrono::seconds driver_ends(30);
constexpr std::chrono::seconds devices_end(45);
constexpr std::chrono::seconds pairs_end(52);

// "auto" falls back to the host, whose pass would be taken for a GPU's.
std::unique_ptr<Backend> open_wanted(const std::string& name) {
  try {
    std::unique_ptr<Backend> backend = open_backend(name);
    if (name != "auto" || backend->has_driver()) return backend;
  } catch (const Failure& failure) {
    throw Stop(failure.cause() == Cause::driver ? Outcome::failed : Outcome::unchecked, "{}",
               failure.what());
  }
  throw Stop(Outcome::unchecked,
             "there is no GPU; 'snugalloc info' says why, and '--backend host' checks the host");
}

// Starting a device takes memory, so where the driver can, it is asked before.
Json free_bytes_by_device(const Backend& backend, Facts& facts) {
  Json free(static_cast<std::size_t>(backend.device_count()), nullptr);
  if (backend.name() != std::string_view("cuda")) return free;
  try {
    for (const DeviceCensus& each : take_census()) {
      if (!each.error.empty()) facts.emplace_back("NVML", each.error);
      for (int index = 0; index < backend.device_count(); ++index) {
        if (each.total > 0 && each.identity == backend.identity(index))
          free[static_cast<std::size_t>(index)] = minus_or_zero(each.total, each.used);
      }
    }
  } catch (const Failure& failure) {
    facts.emplace_back("NVML", failure.what());
  }
  return free;
}

void survey(const std::string& name) {
  Json found = Json::object();
  found.update(outcome_of([&] {
    const std::shared_ptr<Backend> backend = open_wanted(name);
    Facts facts = driver_facts(backend->name());
    found["free"] = free_bytes_by_device(*backend, facts);
    found["facts"] = facts;
    found["backend"] = backend->name();
    const int count = backend->device_count();
    return fmt::format("{} has {} device{}", backend->name(), count, count == 1 ? "" : "s");
  }));
  tell_parent(found);
}

std::string start_device(Bench& bench, int index, Json& described) {
  const Bench::Station& station = bench.station(index);
  Memory& memory = station.device.memory(Kind::device);
  const MemoryInfo info = memory.info();
  const StrategyChoice usual =
      choose_strategy(StrategyName::automatic, Kind::device, memory.traits());
  const bool by_kernels = station.why_no_kernels.empty();
  described = {
      {"name", station.device.name()},   {"free_bytes", info.free},
      {"total_bytes", info.total},       {"strategy", name_of(usual.name)},
      {"strategy_reason", usual.reason}, {"verified_by", by_kernels ? "kernels" : "copies"}};
  if (by_kernels) return "kernels write and verify the words";
  return "fills and copies verify the words, not kernels: " + station.why_no_kernels;
}

// A task that calls `check` with the bench and these arguments.
template <typename Check, typename... Args>
Task task_of(Subject subject, Check check, Args... args) {
  return {std::move(subject),
          [=](Bench& bench, Json& /*device*/) { return check(bench, args...); }};
}

std::vector<Task> tasks_of_device(int index, const Json& free) {
  const auto start = [=](Bench& bench, Json& described) {
    if (!free.is_null()) require_room(free, room_for_a_process);
    return start_device(bench, index, described);
  };
  std::vector<Task> tasks{{{names::start, index}, start}};
  tasks.back().is_needed = true;
  for (const StrategyName strategy : checked_strategies) {
    tasks.push_back(task_of({name_of(strategy), index}, check_buffers, index, strategy));
    tasks.push_back(
        task_of({names::stream_order(strategy), index}, check_stream_order, index, strategy));
  }
  tasks.push_back(task_of({names::aliasing, index}, check_aliasing, index));
  tasks.push_back(task_of({names::spilling, index}, check_spilling, index));
  tasks.push_back(task_of({names::sharing, index}, check_sharing, index));
  tasks.back().limit += partner_start_limit;
  tasks.back().needs_partner = true;
  return tasks;
}

// One process takes them all, so that each device gets one more context and not fourteen.
std::vector<Task> tasks_of_pairs(const Json& devices) {
  std::vector<Task> tasks;
  for (const Json& user : devices) {
    for (const Json& owner : devices) {
      const int index = user.at("index");
      const int peer = owner.at("index");
      if (index == peer) continue;
      const bool started = user.contains("name") && owner.contains("name");
      const auto check = [=](Bench& bench, StrategyName strategy) {
        if (!started) throw Stop(Outcome::unchecked, "one of the two did not start");
        return check_peer_access(bench, index, peer, strategy);
      };
      for (const StrategyName strategy : checked_strategies)
        tasks.push_back(task_of({names::peer_access(strategy), index, peer}, check, strategy));
    }
  }
  return tasks;
}

void run_lanes(std::list<Lane>& lanes, Findings& findings) {
  finish(lanes);
  for (const Lane& lane : lanes)
    findings.results.insert(findings.results.end(), lane.results.begin(), lane.results.end());
}

}  // namespace

void check_hardware(const std::string& backend, std::optional<int> only, Deadline start,
                    Findings& findings) {
  std::optional<Child> surveyor(std::in_place, [&] { survey(backend); });
  const Json found = surveyor->wait(start + driver_ends,
                                    Stop(Outcome::unchecked, "it was too slow to start, or hung"));
  findings.results.push_back(result_of({names::driver}, found, surveyor->take_output()));
  surveyor.reset();
  if (findings.results.back().outcome != Outcome::passed) return;
  findings.backend = found.at("backend");
  std::ranges::copy(found.at("facts").get<Facts>(), std::back_inserter(findings.facts));

  const Json& free = found.at("free");
  if (only && std::cmp_greater_equal(*only, free.size()))
    fail(Cause::invalid_device, "there is no device {}: {}", *only, findings.results.back().detail);
  std::list<Lane> lanes;
  for (int index = 0; const Json& bytes : free) {
    if (only.value_or(index) == index) {
      lanes.emplace_back(findings.backend, tasks_of_device(index, bytes), start + devices_end)
          .device["index"] = index;
    }
    ++index;
  }
  run_lanes(lanes, findings);
  for (const Lane& lane : lanes) findings.devices.push_back(lane.device);

  lanes.clear();
  lanes.emplace_back(findings.backend, tasks_of_pairs(findings.devices), start + pairs_end);
  run_lanes(lanes, findings);
}

}  // namespace snug::cli::check
