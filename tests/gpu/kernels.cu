#include "gpu/kernels.hpp"

namespace snug::gpu {
namespace {

// Few enough that kernels of different streams run side by side.
constexpr unsigned blocks = 64;
constexpr unsigned threads = 256;

__device__ std::uint32_t pattern(std::uint32_t seed, std::size_t index) {
  return (seed * 0x9e3779b1U) ^ (static_cast<std::uint32_t>(index) * 0x85ebca6bU);
}

__global__ void fill_kernel(std::uint32_t* words, std::size_t count, std::uint32_t seed) {
  for (std::size_t i = blockIdx.x * threads + threadIdx.x; i < count; i += blocks * threads) {
    words[i] = pattern(seed, i);
  }
}

__global__ void count_kernel(const std::uint32_t* words, std::size_t count, std::uint32_t seed,
                             unsigned long long* counter) {
  unsigned long long wrong = 0;
  for (std::size_t i = blockIdx.x * threads + threadIdx.x; i < count; i += blocks * threads) {
    wrong += words[i] != pattern(seed, i) ? 1 : 0;
  }
  if (wrong > 0) atomicAdd(counter, wrong);
}

__device__ std::uint64_t now_ns() {
  std::uint64_t time = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

__global__ void spin_kernel(std::uint64_t nanoseconds) {
  for (const std::uint64_t start = now_ns(); now_ns() - start < nanoseconds;) __nanosleep(1000);
}

}  // namespace

cudaError_t fill(void* buffer, std::size_t size, std::uint32_t seed, cudaStream_t stream) {
  fill_kernel<<<blocks, threads, 0, stream>>>(static_cast<std::uint32_t*>(buffer), size / 4, seed);
  return cudaGetLastError();
}

cudaError_t count_wrong(const void* buffer, std::size_t size, std::uint32_t seed,
                        unsigned long long* counter, cudaStream_t stream) {
  count_kernel<<<blocks, threads, 0, stream>>>(static_cast<const std::uint32_t*>(buffer), size / 4,
                                               seed, counter);
  return cudaGetLastError();
}

cudaError_t spin(std::uint64_t microseconds, cudaStream_t stream) {
  spin_kernel<<<1, 1, 0, stream>>>(microseconds * 1000);
  return cudaGetLastError();
}

}  // namespace snug::gpu
