#include "backend/census.hpp"

#include <algorithm>
#include <array>

#include "backend/cuda/nvml.hpp"
#include "backend/own_call.hpp"
#include "base/error.hpp"
#include "base/uncancellable.hpp"

namespace snug {
namespace nvml {
namespace {

using Text = std::array<char, text_size>;

// CUDA's UUID for a MIG instance has the same digits, and no prefix to tell it from a device's.
std::string identity_at(const Library& nvml, Handle handle) {
  Text uuid{};
  nvml.uuid(handle, uuid.data(), text_size);
  std::string identity = uuid.data();
  if (identity.starts_with("MIG-")) identity.replace(0, 3, "GPU");
  return identity;
}

// What a program can run on: the device, or its instances if it is divided.
std::vector<Handle> parts_of(const Library& nvml, unsigned index) {
  Handle device = nullptr;
  if (!nvml.device.if_available(index, &device)) return {};
  unsigned mode = 0;
  unsigned next_mode = 0;
  if (!nvml.mig_mode.if_available(device, &mode, &next_mode) || mode != mig_enabled)
    return {device};
  unsigned slots = 0;
  nvml.most_instances(device, &slots);
  std::vector<Handle> instances;
  for (unsigned slot = 0; slot < slots; ++slot) {
    Handle instance = nullptr;
    if (nvml.instance.if_available(device, slot, &instance)) instances.push_back(instance);
  }
  return instances;
}

std::vector<ProcessInfo> listed_by(const ListProcesses& list, Handle handle) {
  // More processes may start between a call that gives their number and the next.
  for (unsigned room = 32;;) {
    std::vector<ProcessInfo> processes(room);
    unsigned count = room;
    const Result result = list.unchecked(handle, &count, processes.data());
    if (result != error_insufficient_size || room > (1U << 16U)) {
      processes.resize(list.is_available(result) ? count : 0);
      return processes;
    }
    room = 2 * std::max(room, count);
  }
}

std::vector<DeviceCensus::Process> processes_on(const Library& nvml, Handle handle) {
  std::vector<DeviceCensus::Process> processes;
  const auto add = [&](const ProcessInfo& each) {
    processes.push_back({static_cast<int>(each.pid)});
    if (each.used != not_available) processes.back().used = each.used;
  };
  const std::vector<ProcessInfo> computing = listed_by(nvml.compute_processes, handle);
  std::ranges::for_each(computing, add);
  // One that does both is in both lists, each time with all of its memory.
  for (const ProcessInfo& each : listed_by(nvml.graphics_processes, handle)) {
    if (std::ranges::count(computing, each.pid, &ProcessInfo::pid) == 0) add(each);
  }
  return processes;
}

void fill_in(const Library& nvml, Handle handle, DeviceCensus& device) {
  if (Text name{}; nvml.name.if_available(handle, name.data(), text_size))
    device.name = name.data();
  if (Memory memory; nvml.memory.if_available(handle, &memory)) {
    device.total = memory.total;
    device.used = memory.used;
  }
  device.processes = processes_on(nvml, handle);
}

// Devices that fail before their identity is known are there too, whichever is wanted.
std::vector<DeviceCensus> visit_devices(const Library& nvml, std::string_view wanted) {
  unsigned count = 0;
  nvml.device_count(&count);
  std::vector<DeviceCensus> devices;
  for (unsigned index = 0; index < count; ++index) {
    std::vector<Handle> parts;
    try {
      parts = parts_of(nvml, index);
    } catch (const Failure& failure) {
      devices.push_back({.error = fmt::format("GPU {}: {}", index, failure.what())});
    }
    for (Handle part : parts) {
      DeviceCensus device;
      try {
        device.identity = identity_at(nvml, part);
        if (!wanted.empty() && device.identity != wanted) continue;
        fill_in(nvml, part, device);
      } catch (const Failure& failure) {
        device.error = fmt::format("GPU {}: {}", index, failure.what());
      }
      if (!wanted.empty() && device.identity == wanted) return {device};
      devices.push_back(std::move(device));
    }
  }
  return devices;
}

}  // namespace
}  // namespace nvml

std::vector<DeviceCensus> take_census(std::string_view identity) {
  if (!identity.empty() && !identity.starts_with("GPU-")) return {};
  const Uncancellable uncancellable;
  const OwnCall own;
  const nvml::Library* library = nvml::library();
  if (library == nullptr) return {};
  std::vector<DeviceCensus> devices = nvml::visit_devices(*library, identity);
  if (!identity.empty() && !devices.empty() && !devices.front().error.empty())
    fail(Cause::driver, "{}", devices.front().error);
  return devices;
}

}  // namespace snug
