// What a driver knows of its devices' users, whether or not they are on snugalloc.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace snug {

struct DeviceCensus {
  struct Process {
    int pid = 0;  // As the driver knows it. In a container, that may be another number than ours.
    std::optional<std::size_t> used;
  };

  std::string identity;  // As in Backend.
  std::string name;
  std::size_t total = 0;  // Zero, and so is `used`, if the driver does not tell.
  std::size_t used = 0;
  std::vector<Process> processes;
  std::string error;  // If the driver failed on this device. The rest may then be missing.
};

// Of NVIDIA's devices, or only the one with this identity. Empty without that driver's management
// library. It makes no context, and is thread-safe. The driver's errors are thrown, except that in
// the list of all devices each keeps its own.
std::vector<DeviceCensus> take_census(std::string_view identity = {});

}  // namespace snug
