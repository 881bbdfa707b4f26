#pragma once

#include <c10/core/Allocator.h>
#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "pytorch.hpp"

namespace snug::torch_cuda {

// What each process holds on a device, in the words of PyTorch's out-of-memory message. Empty where
// the driver's management library does not tell.
inline std::string processes_on([[maybe_unused]] c10::DeviceIndex device) {
#ifdef USE_ROCM
  return {};
#else
  struct Process {  // nvmlProcessInfo_t
    unsigned id = 0;
    unsigned long long bytes = 0;
    std::array<unsigned, 2> instance{};
  };
  static void* const library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
  const auto call = [](const char* name, auto... arguments) {
    void* function = library != nullptr ? dlsym(library, name) : nullptr;
    return function != nullptr &&
           reinterpret_cast<int (*)(decltype(arguments)...)>(function)(arguments...) == 0;
  };
  static const bool started = call("nvmlInit_v2");
  if (!started) return {};

  std::array<char, 32> bus{};
  C10_CUDA_CHECK(cudaDeviceGetPCIBusId(bus.data(), bus.size(), device));
  void* handle = nullptr;
  std::vector<Process> processes(1024);
  auto count = static_cast<unsigned>(processes.size());
  if (!call("nvmlDeviceGetHandleByPciBusId_v2", bus.data(), &handle) ||
      !call("nvmlDeviceGetComputeRunningProcesses_v3", handle, &count, processes.data())) {
    return {};
  }
  processes.resize(count);
  std::string text;
  for (const Process& process : processes) {
    const bool own = std::cmp_equal(process.id, getpid());
    text += own ? "Including non-PyTorch memory, this process" : c10::str("Process ", process.id);
    text += " has " + c10::CachingAllocator::format_size(process.bytes) + " memory in use. ";
  }
  return text;
#endif
}

}  // namespace snug::torch_cuda
