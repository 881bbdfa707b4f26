#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <stdexcept>
#include <vector>

#include "gpu/kernels.hpp"
#include "support/failure.hpp"
#include "support/instance.hpp"

namespace snug::gpu {

inline void check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

inline cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

inline bool is_busy(cudaStream_t stream) {
  const cudaError_t state = cudaStreamQuery(stream);
  if (state != cudaErrorNotReady) check(state);
  return state == cudaErrorNotReady;
}

// An allocator on GPU 0. The test fails if any kernel finds a wrong word.
class Gpu : public testing::Test {
 protected:
  static constexpr std::uint64_t a_while_us = 400'000;

  void SetUp() override {
    int count = 0;
    if (cudaGetDeviceCount(&count) != cudaSuccess || count == 0) GTEST_SKIP() << "no NVIDIA GPU";
    check(cudaMalloc(&counter_, sizeof(unsigned long long)));
    check(cudaMemset(counter_, 0, sizeof(unsigned long long)));
    // Loading a kernel takes memory and waits for the device, so get it over with.
    check(fill(nullptr, 0, 0, nullptr));
    verify(nullptr, 0, 0, nullptr);
    check(spin(0, nullptr));
    check(cudaDeviceSynchronize());
    restart(StrategyName::paged);
  }

  // SNUGALLOC_CONF may choose another backend that runs on this GPU.
  void restart(StrategyName strategy, bool debug = false) {
    Settings settings{
        .backend = settings_from_environment().backend, .strategy = strategy, .debug = debug};
    if (settings.backend == "auto") settings.backend = "cuda";
    runtime_ = std::make_unique<Instance>(settings);
  }

  void TearDown() override {
    if (!runtime_) return;
    EXPECT_EQ(take_wrong_words(), 0);
    snug::verify(*HeapLock(allocator()));
    runtime_.reset();
    check(cudaFree(counter_));
    for (cudaStream_t each : streams_) check(cudaStreamDestroy(each));
  }

  Instance& runtime() { return *runtime_; }
  LockedHeap& allocator() { return runtime_->heaps.at(0); }
  std::size_t held() { return allocator().stats().held.all.current(); }
  cudaStream_t stream() { return streams_.emplace_back(new_stream()); }

  void* filled(std::size_t size, std::uint32_t seed, cudaStream_t on) {
    void* buffer = allocator().allocate(size, on);
    check(fill(buffer, size, seed, on));
    return buffer;
  }

  void verify(const void* buffer, std::size_t size, std::uint32_t seed, cudaStream_t on) {
    check(count_wrong(buffer, size, seed, static_cast<unsigned long long*>(counter_), on));
  }

  unsigned long long take_wrong_words() {
    unsigned long long wrong = 0;
    check(cudaDeviceSynchronize());
    check(cudaMemcpy(&wrong, counter_, sizeof(wrong), cudaMemcpyDeviceToHost));
    check(cudaMemset(counter_, 0, sizeof(wrong)));
    return wrong;
  }

  // Allocates until the device is full. Each buffer is filled with its index as the seed.
  std::vector<void*> fill_device(std::size_t size) {
    std::vector<void*> buffers;
    EXPECT_TRUE(fails(Cause::out_of_memory, "out of memory on", [&] {
      for (;;) buffers.push_back(filled(size, static_cast<std::uint32_t>(buffers.size()), nullptr));
    }));
    check(cudaDeviceSynchronize());
    return buffers;
  }

 private:
  std::unique_ptr<Instance> runtime_;
  void* counter_ = nullptr;
  std::vector<cudaStream_t> streams_;
};

}  // namespace snug::gpu
