// Pinning 1 GiB, and copying from and to it, against cudaHostAlloc.
#include <cuda_runtime_api.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <functional>
#include <vector>

#include "snugalloc/snugalloc.hpp"

namespace {

constexpr std::size_t size = std::size_t{1} << 30;
constexpr int rounds = 9;

void check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

double seconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

struct Contender {
  const char* name = "";
  std::function<void*()> pin;
  std::function<void(void*)> unpin;
  std::vector<double> pin_ms;
  std::vector<double> upload_rate;
  std::vector<double> download_rate;

  void run_once(void* device) {
    void* host = nullptr;
    pin_ms.push_back(1e3 * seconds([&] { host = pin(); }));
    std::memset(host, 1, size);
    const auto rate = [](void* to, const void* from) {
      constexpr int copies = 4;
      return copies * size / 1e9 / seconds([&] {
               for (int i = 0; i < copies; ++i)
                 check(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault));
               check(cudaDeviceSynchronize());
             });
    };
    upload_rate.push_back(rate(device, host));
    download_rate.push_back(rate(host, device));
    unpin(host);
  }
};

std::string summary(std::vector<double> values) {
  std::ranges::sort(values);
  return fmt::format("{:.1f} ({:.1f} to {:.1f})", values[values.size() / 2], values.front(),
                     values.back());
}

}  // namespace

int main() try {
  const snug::Allocator allocator("backend:cuda");
  const snug::Allocator pinned = allocator.of_kind(SNUG_KIND_PINNED);
  const snug::Buffer device(allocator, size);
  std::array contenders{Contender{"snugalloc", [&] { return pinned.allocate(size); },
                                  [&](void* host) {
                                    pinned.deallocate(host, nullptr);
                                    pinned.trim(0);
                                  }},
                        Contender{"cudaHostAlloc",
                                  [] {
                                    void* host = nullptr;
                                    check(cudaHostAlloc(&host, size, cudaHostAllocDefault));
                                    return host;
                                  },
                                  [](void* host) { check(cudaFreeHost(host)); }}};
  for (int round = 0; round < rounds; ++round) {
    for (Contender& each : contenders) each.run_once(device.data());
  }
  fmt::print(
      "| allocator | pinning, ms | to the GPU, GB/s | from the GPU, GB/s |\n| --- | --- | --- | "
      "--- |\n");
  for (const Contender& each : contenders) {
    fmt::print("| {} | {} | {} | {} |\n", each.name, summary(each.pin_ms),
               summary(each.upload_rate), summary(each.download_rate));
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
