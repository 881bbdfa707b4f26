#include "gpu/spilling/pass.hpp"

namespace snug::gpu {
namespace {

// Few enough that kernels of different streams run side by side.
constexpr unsigned blocks = 64;
constexpr unsigned threads = 256;
constexpr std::uint64_t patience_ns = 30'000'000'000;

__device__ std::uint64_t now_ns() {
  std::uint64_t time = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

__device__ Word* await_address(const Pass& pass) {
  Word* const volatile* place = pass.words_at;
  for (const std::uint64_t start = now_ns(); now_ns() - start < patience_ns; __nanosleep(20'000)) {
    if (Word* words = *place) return words;
  }
  atomicAdd(&pass.findings->gave_up, 1ULL);
  return nullptr;
}

__global__ void pass_kernel(Pass pass) {
  __shared__ Word* words;
  if (threadIdx.x == 0) words = pass.words_at != nullptr ? await_address(pass) : pass.words;
  __syncthreads();
  if (words == nullptr) return;

  const Word seed = pass.seed + (pass.seed_at != nullptr ? *pass.seed_at : 0);
  unsigned long long wrong = 0;
  for (std::size_t i = blockIdx.x * threads + threadIdx.x; i < pass.count; i += blocks * threads) {
    const Word expected = seed + static_cast<Word>(i) * pass.stride;
    if (pass.verify && words[i] != expected) ++wrong;
    if (pass.write) words[i] = expected + 1;
  }
  if (wrong > 0) atomicAdd(&pass.findings->wrong_words, wrong);
}

}  // namespace

cudaError_t launch(const Pass& pass, cudaStream_t stream) {
  pass_kernel<<<blocks, threads, 0, stream>>>(pass);
  return cudaGetLastError();
}

}  // namespace snug::gpu
