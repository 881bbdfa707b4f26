// What the stream order relies on in the real driver.
#include <cuda.h>

#include <thread>

#include "backend/cuda/driver.hpp"
#include "gpu/fixture.hpp"

namespace snug::gpu {
namespace {

constexpr std::size_t chunk = 64 * mib;

TEST_F(Gpu, KernelsNoticeAnOverwrittenBuffer) {
  void* buffer = filled(chunk, 1, nullptr);
  check(fill(buffer, kib, 2, nullptr));
  verify(buffer, chunk, 1, nullptr);
  EXPECT_EQ(take_wrong_words(), kib / 4);
}

TEST_F(Gpu, LendingPagesDoesNotWaitForQueuedWork) {
  cudaStream_t busy = stream();
  std::vector<void*> buffers(8);
  for (std::uint32_t i = 0; i < 8; ++i) buffers[i] = filled(chunk, i, busy);
  check(spin(5 * a_while_us, busy));
  for (std::uint32_t i = 0; i < 8; i += 2) {
    verify(buffers[i], chunk, i, busy);
    allocator().free(buffers[i], busy);
  }
  verify(filled(4 * chunk, 100, busy), 4 * chunk, 100, busy);
  EXPECT_TRUE(is_busy(busy));
  EXPECT_EQ(held(), 8 * chunk);
  for (std::uint32_t i = 1; i < 8; i += 2) verify(buffers[i], chunk, i, busy);
}

TEST_F(Gpu, DestroyedStreamKeepsItsMemoryUntilItsWorkIsDone) {
  cudaStream_t doomed = new_stream();
  void* buffer = filled(chunk, 1, doomed);
  check(spin(a_while_us, doomed));
  verify(buffer, chunk, 1, doomed);
  allocator().free(buffer, doomed);
  check(cudaStreamDestroy(doomed));
  // Where the driver has no ids, a successor with the same handle gets it, but only in order.
  cudaStream_t next = stream();
  const bool recycled = next == doomed && allocator().device().streams().identify(next).recyclable;
  RecordProperty("recycled", recycled ? 1 : 0);
  EXPECT_EQ(filled(chunk, 2, next) == buffer, recycled);
  check(cudaDeviceSynchronize());
  EXPECT_EQ(filled(chunk, 3, stream()) == buffer, !recycled);
}

TEST_F(Gpu, RecordedStreamIsWaitedForAfterItIsDestroyed) {
  cudaStream_t own = stream();
  cudaStream_t doomed = new_stream();
  set_hard_limit(allocator(), chunk);
  void* buffer = filled(chunk, 1, own);
  check(cudaDeviceSynchronize());
  record_stream(allocator(), buffer, doomed);
  check(spin(a_while_us, doomed));
  verify(buffer, chunk, 1, doomed);
  check(cudaStreamDestroy(doomed));
  allocator().free(buffer, own);
  EXPECT_EQ(filled(chunk, 2, own), buffer);
}

TEST_F(Gpu, PerThreadStreamsAreDifferentStreams) {
  void* buffer = filled(chunk, 1, cudaStreamPerThread);
  check(spin(a_while_us, cudaStreamPerThread));
  verify(buffer, chunk, 1, cudaStreamPerThread);
  allocator().free(buffer, cudaStreamPerThread);
  std::thread([&] { EXPECT_NE(filled(chunk, 2, cudaStreamPerThread), buffer); }).join();
  EXPECT_EQ(filled(chunk, 3, cudaStreamPerThread), buffer);
}

TEST_F(Gpu, AnotherThreadsCaptureSurvives) {
  cudaStream_t capturing = stream();
  cudaStream_t first = stream();
  cudaStream_t second = stream();
  attach(allocator(), capturing);
  allocator().free(filled(chunk, 1, capturing), capturing);

  check(cudaStreamBeginCapture(capturing, cudaStreamCaptureModeGlobal));
  check(spin(1, capturing));
  EXPECT_TRUE(
      fails(Cause::unsupported, "capturing", [&] { allocator().allocate(chunk, capturing); }));
  std::thread([&] {
    for (std::size_t i = 1; i < 8; ++i) {
      for (cudaStream_t on : {first, second})
        allocator().free(allocator().allocate(i * chunk, on), on);
    }
    trim(allocator(), 0);
  }).join();
  cudaGraph_t graph = nullptr;
  ASSERT_EQ(cudaStreamEndCapture(capturing, &graph), cudaSuccess);
  check(cudaGraphDestroy(graph));
}

TEST_F(Gpu, StreamOfAnotherContextIsRefused) {
  decltype(&cuCtxCreate) create = nullptr;
  decltype(&cuCtxDestroy) destroy = nullptr;
  const auto find = [](const char* name, auto& function) {
    check(cudaGetDriverEntryPointByVersion(name, reinterpret_cast<void**>(&function), CUDA_VERSION,
                                           cudaEnableDefault));
  };
  find("cuCtxCreate", create);
  find("cuCtxDestroy", destroy);
  CUcontext context = nullptr;
  ASSERT_EQ(create(&context, nullptr, 0, 0), CUDA_SUCCESS);
  cuda::Stream foreign = nullptr;
  cuda::driver().stream_create(&foreign, cuda::stream_non_blocking);
  EXPECT_TRUE(
      fails(Cause::unsupported, "primary context", [&] { allocator().allocate(chunk, foreign); }));
  ASSERT_EQ(destroy(context), CUDA_SUCCESS);
}

TEST_F(Gpu, ThreadWithNoContextIsLeftWithNone) {
  cudaStream_t on = stream();
  std::thread([&] {
    allocator().free(allocator().allocate(chunk, on), on);
    trim(allocator(), 0);
    cuda::Context current = on;
    cuda::driver().context_current(&current);
    EXPECT_EQ(current, nullptr);
  }).join();
}

}  // namespace
}  // namespace snug::gpu
