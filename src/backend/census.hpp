// What a driver knows of its devices' users, whether or not they are on snugalloc.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace snug {

struct DeviceCensus {
  struct Process {
    int pid = 0;  // As the driver knows it. In a container, that may be another number than ours.
    std::optional<std::size_t> used;
  };

  std::string identity;  // As in Backend.
  std::string name;
  std::size_t total = 0;
  std::size_t used = 0;
  std::vector<Process> processes;
};

// Of NVIDIA's devices, or only the one with this identity. Empty without that driver's management
// library. It makes no context.
std::vector<DeviceCensus> take_census(std::string_view identity = {});

}  // namespace snug
