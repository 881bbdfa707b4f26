// Failures that users of other allocators report. runtime/cases_test.cpp has them on `sim`.
#include "gpu/fixture.hpp"
#include "snugalloc/snugalloc.h"

namespace snug::gpu {
namespace {

MemoryInfo device_memory() {
  MemoryInfo memory;
  check(cudaMemGetInfo(&memory.free, &memory.total));
  return memory;
}

TEST_F(Gpu, HugeRequestFitsInACheckerboardOfHoles) {
  constexpr std::size_t size = 64 * mib;
  const std::vector<void*> buffers = fill_device(size);
  for (std::size_t i = 0; i < buffers.size(); i += 2) allocator().free(buffers[i], nullptr);
  const std::size_t held_before = held();

  const std::size_t huge = device_memory().total / 100 * 45;
  const void* big = filled(huge, 1'000'000, nullptr);
  EXPECT_LE(held(), held_before);
  verify(big, huge, 1'000'000, nullptr);
  for (std::uint32_t i = 1; i < buffers.size(); i += 2) verify(buffers[i], size, i, nullptr);
}

TEST_F(Gpu, ShortLivedStreamsShareOneBuffersWorthOfMemory) {
  const std::size_t free_before = device_memory().free;
  for (std::uint32_t i = 0; i < 30; ++i) {
    cudaStream_t brief = new_stream();
    void* buffer = filled(2 * gib, i, brief);
    verify(buffer, 2 * gib, i, brief);
    allocator().free(buffer, brief);
    check(cudaStreamSynchronize(brief));
    check(cudaStreamDestroy(brief));
  }
  EXPECT_EQ(allocator().stats().held.all.peak(), 2 * gib);
  EXPECT_LE(free_before - device_memory().free, (2 * gib) + (32 * mib));
}

TEST_F(Gpu, FullDeviceWaitsForABlockRecordedOnABusyStream) {
  constexpr std::size_t size = gib;
  cudaStream_t plain = stream();
  cudaStream_t attached = stream();
  attach(allocator(), attached);
  const std::vector<void*> buffers = fill_device(size);
  std::uint32_t index = 0;
  for (cudaStream_t busy : {plain, attached}) {
    record_stream(allocator(), buffers[index], busy);
    check(spin(a_while_us, busy));
    verify(buffers[index], size, index, busy);
    allocator().free(buffers[index++], nullptr);
    ASSERT_TRUE(is_busy(busy));
    filled(size, 1'000'000, nullptr);
  }
}

// Each batch is made on one stream and checked on another, which is `microseconds` behind.
struct GpuAhead : Gpu {
  static constexpr std::size_t batch = 256 * mib;

  void prefetch(std::uint32_t batches, std::uint64_t microseconds) {
    cudaStream_t maker = stream();
    for (std::uint32_t i = 0; i < batches; ++i) {
      void* buffer = filled(batch, i, maker);
      check(cudaStreamSynchronize(maker));
      record_stream(allocator(), buffer, user);
      check(spin(microseconds, user));
      verify(buffer, batch, i, user);
      allocator().free(buffer, maker);
    }
  }

  void SetUp() override {
    Gpu::SetUp();
    if (IsSkipped()) return;
    user = stream();
    attach(allocator(), user);
  }

  cudaStream_t user = nullptr;
};

TEST_F(GpuAhead, AHostThatRunsAheadDoesNotMultiplyTheHeap) {
  prefetch(100, 2000);
  EXPECT_LE(held(), 16 * batch);
}

TEST_F(GpuAhead, NorDoesItWaitForADeviceThatIsStuck) {
  check(spin(3'000'000, user));
  prefetch(40, 0);
  EXPECT_TRUE(is_busy(user));
  EXPECT_GE(held(), 40 * batch);
}

TEST_F(Gpu, TorchPairThrowsWhenOutOfMemoryAndThenWorks) {
  try {
    snug_torch_malloc(device_memory().total - mib, 0, nullptr);
    ADD_FAILURE() << "it did not throw";
  } catch (const std::runtime_error& error) {
    EXPECT_TRUE(std::string_view(error.what()).starts_with("CUDA out of memory.")) << error.what();
  }
  void* buffer = snug_torch_malloc(mib, 0, nullptr);
  check(fill(buffer, mib, 1, nullptr));
  verify(buffer, mib, 1, nullptr);
  snug_torch_free(buffer, mib, 0, nullptr);
}

}  // namespace
}  // namespace snug::gpu
