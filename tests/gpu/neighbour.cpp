// Another process on the GPU. It writes a line once it has its context. From the first byte of its
// input to the end, it takes memory and gives it back; then it writes how often it got some.
#include <poll.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <random>

#include "gpu/kernels.hpp"

namespace {

void require(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "neighbour: %s\n", cudaGetErrorString(error));
  std::exit(1);
}

bool input_ends_within(std::size_t milliseconds) {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  return poll(&input, 1, static_cast<int>(milliseconds)) != 0;
}

}  // namespace

int main() {
  void* counter = nullptr;
  unsigned long long wrong = 0;
  require(cudaMalloc(&counter, sizeof(wrong)));
  require(cudaMemset(counter, 0, sizeof(wrong)));
  const auto verify = [&](const void* buffer, std::size_t size, std::uint32_t seed) {
    require(snug::gpu::count_wrong(buffer, size, seed, static_cast<unsigned long long*>(counter),
                                   nullptr));
    require(cudaMemcpy(&wrong, counter, sizeof(wrong), cudaMemcpyDeviceToHost));
  };
  require(snug::gpu::fill(nullptr, 0, 0, nullptr));
  verify(nullptr, 0, 0);
  dprintf(STDOUT_FILENO, "0\n");
  if (char start = 0; read(STDIN_FILENO, &start, 1) != 1) return 1;

  std::mt19937_64 random(1);
  std::uint32_t taken = 0;
  while (!input_ends_within(random() % 20)) {
    std::size_t free = 0;
    std::size_t total = 0;
    require(cudaMemGetInfo(&free, &total));
    const std::size_t size = 1 + (free / 100 * (50 + (random() % 50)));
    void* buffer = nullptr;
    if (cudaMalloc(&buffer, size) == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      continue;
    }
    require(snug::gpu::fill(buffer, size, ++taken, nullptr));
    input_ends_within(random() % 100);
    verify(buffer, size, taken);
    require(cudaFree(buffer));
  }
  dprintf(STDOUT_FILENO, "%u\n", taken);
  return wrong == 0 ? 0 : 1;
}
