// Replays one trace against one allocator on the GPU, and prints its figures as JSON.
// compare_replay.py runs it for every pair, each in a fresh process.
#include <c10/cuda/CUDACachingAllocator.h>
#include <cuda_runtime_api.h>

#include <algorithm>
#include <chrono>
#include <ranges>
#include <span>
#include <vector>

#include "base/error.hpp"
#include "base/units.hpp"
#include "snugalloc/snugalloc.hpp"
#include "trace/read.hpp"

namespace snug {
namespace {

using Clock = std::chrono::steady_clock;
using CudaStreams = std::vector<cudaStream_t>;

void check(cudaError_t error) {
  if (error != cudaSuccess) fail(Cause::driver, "{}", cudaGetErrorString(error));
}

std::size_t free_memory() {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total));
  return free;
}

// The C++ API, told that the streams live on.
struct Snug {
  explicit Snug(const CudaStreams& streams) {
    for (cudaStream_t stream : streams)
      detail::check(snug_attach_stream(allocator.get(), 0, stream));
  }
  [[nodiscard]] void* allocate(std::size_t size, cudaStream_t stream) const {
    return allocator.allocate(size, 0, stream);
  }
  void free(void* pointer, std::size_t /*size*/, cudaStream_t stream) const {
    allocator.deallocate(pointer, stream);
  }

  Allocator allocator;
};

// The pluggable pair, which knows nothing about its streams.
struct SnugPluggable {
  static void* allocate(std::size_t size, cudaStream_t stream) {
    return snug_torch_malloc(size, 0, stream);
  }
  static void free(void* pointer, std::size_t size, cudaStream_t stream) {
    snug_torch_free(pointer, size, 0, stream);
  }
};

// PYTORCH_CUDA_ALLOC_CONF chooses between native and expandable segments.
struct Torch {
  Torch() { c10::cuda::CUDACachingAllocator::init(1); }
  static void* allocate(std::size_t size, cudaStream_t stream) {
    return c10::cuda::CUDACachingAllocator::raw_alloc_with_stream(size, stream);
  }
  static void free(void* pointer, std::size_t /*size*/, cudaStream_t /*stream*/) {
    c10::cuda::CUDACachingAllocator::raw_delete(pointer);
  }
};

struct Async {
  Async() {
    cudaMemPool_t pool = nullptr;
    std::uint64_t threshold = unlimited;
    check(cudaDeviceGetDefaultMemPool(&pool, 0));
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
  }
  static void* allocate(std::size_t size, cudaStream_t stream) {
    void* pointer = nullptr;
    check(cudaMallocAsync(&pointer, size, stream));
    return pointer;
  }
  static void free(void* pointer, std::size_t /*size*/, cudaStream_t stream) {
    check(cudaFreeAsync(pointer, stream));
  }
};

struct Pass {
  double seconds = 0;
  std::size_t least_free = unlimited;
};

// The clock stops at the end of each step, while the driver is asked for its free memory.
template <typename Peer>
Pass run_pass(const Trace& trace, const CudaStreams& streams, Peer& peer) {
  std::vector<void*> buffers(trace.slots);
  Pass pass;
  auto start = Clock::now();
  const auto sample = [&] {
    pass.seconds += std::chrono::duration<double>(Clock::now() - start).count();
    pass.least_free = std::min(pass.least_free, free_memory());
    start = Clock::now();
  };
  for (const TraceEvent& event : trace.events) {
    if (event.action == Action::step) {
      sample();
    } else if (event.action == Action::allocate) {
      buffers[event.slot] = peer.allocate(event.size, streams[event.stream]);
    } else if (void* buffer = std::exchange(buffers[event.slot], nullptr)) {
      peer.free(buffer, event.size, streams[event.stream]);
    }
  }
  sample();
  for (const TraceEvent& event : std::views::reverse(trace.events)) {
    if (event.action != Action::allocate || buffers[event.slot] == nullptr) continue;
    peer.free(std::exchange(buffers[event.slot], nullptr), event.size, streams[event.stream]);
  }
  check(cudaDeviceSynchronize());
  return pass;
}

template <typename Peer>
void measure(const Trace& trace, const CudaStreams& streams, std::size_t free_at_start, Peer peer) {
  std::size_t calls = 0;
  std::size_t live = 0;
  std::size_t peak_live = 0;
  for (const TraceEvent& event : trace.events) {
    if (event.action == Action::step) continue;
    ++calls;
    live = event.action == Action::allocate ? live + event.size : live - event.size;
    peak_live = std::max(peak_live, live);
  }

  const Pass first = run_pass(trace, streams, peer);
  std::size_t least_free = first.least_free;
  std::vector<double> warm_ns;
  for (int i = 0; i < 3; ++i) {
    const Pass pass = run_pass(trace, streams, peer);
    least_free = std::min(least_free, pass.least_free);
    warm_ns.push_back(pass.seconds * 1e9 / static_cast<double>(calls));
  }
  const auto ratio = [&](std::size_t free) {
    return static_cast<double>(free_at_start - free) / static_cast<double>(peak_live);
  };
  fmt::print(R"({{"held_ratio": {}, "held_ratio_all_passes": {}, "first_pass_ms": {}, )"
             R"("second_pass_ns": {}, "warm_ns": {}}})"
             "\n",
             ratio(first.least_free), ratio(least_free), first.seconds * 1e3, warm_ns.front(),
             std::ranges::min(warm_ns));
}

void run(std::string_view name, const Trace& trace) {
  check(cudaSetDevice(0));
  CudaStreams streams(trace.streams);
  for (cudaStream_t& stream : std::span(streams).subspan(1)) {
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  }
  const std::size_t free_at_start = free_memory();
  if (name == "snugalloc") {
    measure(trace, streams, free_at_start, Snug(streams));
  } else if (name == "pluggable") {
    snug_torch_malloc(0, 0, nullptr);  // Set-up stays outside the clock, as for the others.
    measure(trace, streams, free_at_start, SnugPluggable());
  } else if (name == "torch") {
    measure(trace, streams, free_at_start, Torch());
  } else if (name == "async") {
    measure(trace, streams, free_at_start, Async());
  } else {
    fail(Cause::invalid_argument, "unknown allocator '{}'", name);
  }
}

}  // namespace
}  // namespace snug

int main(int argc, char** argv) {
  try {
    if (argc != 3) {
      snug::fail(snug::Cause::invalid_argument,
                 "usage: snug_bench_peers snugalloc|pluggable|torch|async TRACE");
    }
    snug::run(argv[1], snug::read_trace(argv[2]));
    return 0;
  } catch (const std::exception& error) {
    snug::report(error);
    return 1;
  }
}
