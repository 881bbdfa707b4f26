#pragma once

#include <cstdio>
#include <initializer_list>
#include <source_location>
#include <stdexcept>
#include <string>
#include <vector>

#include "gpu/hooks/facts.hpp"
#include "gpu/kernels.hpp"

#define SNUG_DRIVER(function) driver_function<decltype(&(function))>(#function)

namespace snug::gpu {

inline constexpr std::size_t mib = std::size_t{1} << 20;
inline constexpr std::size_t gib = std::size_t{1} << 30;

struct Case {
  const char* name;
  void (*run)();
};
using Cases = std::vector<Case>;

// Runs the case of that name. With an empty name, it lists them all.
inline void run_or_list(const std::string& wanted, std::initializer_list<Cases (*)()> groups) {
  for (const auto cases : groups) {
    for (const Case& each : cases()) {
      if (wanted.empty()) std::puts(each.name);
      if (wanted != each.name) continue;
      each.run();
      return;
    }
  }
  if (!wanted.empty()) throw std::runtime_error("no case is named " + wanted);
}

Cases capture_cases();
Cases card_cases();
Cases error_cases();
Cases order_cases();
Cases pointer_cases();
Cases pool_cases();
Cases process_cases();
// The other process of the `ipc` case.
void open_ipc_handles(const std::vector<std::string>& handles);

// For both APIs' codes.
inline void must(int code, std::source_location at = std::source_location::current()) {
  if (code == 0) return;
  throw std::runtime_error(std::string(at.file_name()) + ":" + std::to_string(at.line()) +
                           ": CUDA error " + std::to_string(code));
}

// The program is not linked to the driver, so that it starts on any machine.
template <typename Function>
Function driver_function(const char* name, unsigned flags = cudaEnableLegacyStream) {
  void* function = nullptr;
  must(cudaGetDriverEntryPointByVersion(name, &function, CUDA_VERSION, flags, nullptr));
  if (function == nullptr) throw std::runtime_error(std::string("the driver has no ") + name);
  return reinterpret_cast<Function>(function);
}

inline CUdeviceptr address_of(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

inline char* pointer_to(CUdeviceptr address) {
  return reinterpret_cast<char*>(address);  // NOLINT(performance-no-int-to-ptr)
}

inline cudaStream_t make_stream() {
  cudaStream_t stream = nullptr;
  must(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

// Makes `later` wait for the work that `earlier` has so far.
inline void order_after(cudaStream_t earlier, cudaStream_t later) {
  cudaEvent_t event = nullptr;
  must(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  must(cudaEventRecord(event, earlier));
  must(cudaStreamWaitEvent(later, event, 0));
  must(cudaEventDestroy(event));
}

inline char* allocate_plain(std::size_t size) {
  void* buffer = nullptr;
  must(cudaMalloc(&buffer, size));
  return static_cast<char*>(buffer);
}

inline char* allocate_on(cudaStream_t stream, std::size_t size) {
  void* buffer = nullptr;
  must(cudaMallocAsync(&buffer, size, stream));
  return static_cast<char*>(buffer);
}

inline cudaMemPool_t default_pool() {
  cudaMemPool_t pool = nullptr;
  must(cudaDeviceGetDefaultMemPool(&pool, 0));
  return pool;
}

inline std::uint64_t attribute_of(cudaMemPool_t pool, cudaMemPoolAttr attribute) {
  std::uint64_t value = 0;
  must(cudaMemPoolGetAttribute(pool, attribute, &value));
  return value;
}

// Kernels that write patterns, and count the words that were overwritten. The counter is in host
// memory, so that a case's own allocations are the only ones that the hooks can serve.
class Patterns {
 public:
  Patterns() {
    void* counter = nullptr;
    must(cudaHostAlloc(&counter, sizeof(*wrong_), cudaHostAllocMapped));
    wrong_ = static_cast<unsigned long long*>(counter);
    *wrong_ = 0;
    // Loading a kernel waits for the device, so get it over with.
    use(nullptr, 0, 0, nullptr);
    must(spin(0, nullptr));
    must(cudaDeviceSynchronize());
  }

  void verify(const void* buffer, std::size_t size, std::uint32_t seed, cudaStream_t stream) const {
    must(count_wrong(buffer, size, seed, wrong_, stream));
  }

  void use(void* buffer, std::size_t size, std::uint32_t seed, cudaStream_t stream) const {
    must(fill(buffer, size, seed, stream));
    verify(buffer, size, seed, stream);
  }

  // Long enough for the host to hand the memory to somebody else, if it were going to.
  void use_slowly(void* buffer, std::size_t size, std::uint32_t seed, cudaStream_t stream) const {
    must(fill(buffer, size, seed, stream));
    must(spin(60'000, stream));
    verify(buffer, size, seed, stream);
  }

  // One buffer of each kind, from allocation to free.
  void use_new_buffers(std::size_t size, std::uint32_t seed, cudaStream_t stream) const {
    char* ordered = allocate_on(stream, size);
    char* plain = allocate_plain(size);
    use(ordered, size, seed, stream);
    use(plain, size, seed + 1, stream);
    must(cudaFreeAsync(ordered, stream));
    must(cudaFree(plain));
  }

  [[nodiscard]] bool were_intact() const {
    must(cudaDeviceSynchronize());
    const bool intact = *wrong_ == 0;
    *wrong_ = 0;
    return intact;
  }

 private:
  unsigned long long* wrong_ = nullptr;
};

}  // namespace snug::gpu
