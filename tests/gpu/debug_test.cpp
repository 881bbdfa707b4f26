// Kernels with memory bugs, under the `debug` setting. Each runs in a process of its own.
#include <cstdlib>

#include "gpu/fixture.hpp"
#include "snugalloc/snugalloc.hpp"

namespace snug::gpu {
namespace {

class GpuBug : public Gpu {
 protected:
  void SetUp() override {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    Gpu::SetUp();
  }

  // Writes `size` bytes, and ends the process with what CUDA says of that.
  [[noreturn]] static void write_and_tell(void* buffer, std::size_t size) {
    check(fill(buffer, size, 1, nullptr));
    std::fputs(cudaGetErrorName(cudaDeviceSynchronize()), stderr);
    std::_Exit(0);
  }
};

TEST_F(GpuBug, AnOverrunOfOneWordFaultsOnlyWithTheSetting) {
  const auto overrun = [](const char* settings) {
    const Allocator allocator(settings);
    const Buffer buffer(allocator, 4096);
    const Buffer next(allocator, 4096);
    write_and_tell(buffer.data(), 4100);
  };
  EXPECT_EXIT(overrun("backend:cuda"), testing::ExitedWithCode(0), "cudaSuccess");
  EXPECT_EXIT(overrun("backend:cuda,debug:on"), testing::ExitedWithCode(0), "IllegalAddress");
}

TEST_F(GpuBug, AnOverrunIntoThePaddingIsFoundAtTheFree) {
  const auto overrun = [] {
    const Buffer buffer(Allocator("backend:cuda,debug:on"), 1000);
    check(fill(buffer.data(), 1004, 1, nullptr));
  };
  EXPECT_DEATH(overrun(), "overrun on cuda device 0: something wrote at offset 1000 of the buffer");
}

TEST_F(GpuBug, AWriteAfterTheFreeIsFoundByTheExit) {
  const auto write_late = [] {
    Allocator::configure("backend:cuda,debug:on");
    char* stale = static_cast<char*>(Buffer(Allocator(), 4096).data());
    check(fill(stale + 64, 4, 1, nullptr));
    check(cudaDeviceSynchronize());
    std::exit(0);
  };
  EXPECT_DEATH(write_late(), "use after free on cuda device 0: something wrote at offset 64 of");
}

TEST_F(GpuBug, WithNoCacheAUseAfterTheFreeFaults) {
  const auto write_late = [] {
    const Allocator allocator("backend:cuda,debug:on,cache_limit:0");
    void* stale = Buffer(allocator, 4096).data();
    write_and_tell(stale, 4);
  };
  EXPECT_EXIT(write_late(), testing::ExitedWithCode(0), "IllegalAddress");
}

TEST_F(GpuBug, AFreedBufferReadsAsPoison) {
  const Allocator allocator("backend:cuda,debug:on");
  const void* stale = Buffer(allocator, 4096).data();
  int word = 0;
  check(cudaMemcpy(&word, stale, sizeof(word), cudaMemcpyDeviceToHost));
  EXPECT_EQ(word, -1);
}

}  // namespace
}  // namespace snug::gpu
