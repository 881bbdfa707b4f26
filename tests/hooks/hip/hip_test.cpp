// The hooks for HIP, on its stand-in. The same tests run on the stand-in for CUDA's driver, where a
// fill fails if it could race with other work, and on an NVIDIA GPU, where its bytes would be lost.
#include <utility>

#include "hooks/checks.hpp"
#include "vendors/hip_stand_in/api.hpp"

namespace snug::stand_in {
namespace {

constexpr std::size_t buffer_bytes = 256 * kib;

bool is_simulated() {
  std::array<char, 64> name{};
  ok(hipDeviceGetName(name.data(), name.size(), 0));
  return std::string_view(name.data()).starts_with("simulated");
}

cuda::Stream new_stream() {
  cuda::Stream stream = nullptr;
  ok(hipStreamCreateWithFlags(&stream, cuda::stream_non_blocking));
  return stream;
}

Buffer allocate(cuda::Stream stream, Place place = Place::current()) {
  Buffer buffer{.size = buffer_bytes};
  ok(hipMallocAsync(&buffer.address, buffer.size, stream), place);
  return buffer;
}

Buffer allocate_plain(std::size_t size = buffer_bytes) {
  Buffer buffer{.size = size};
  ok(hipMalloc(&buffer.address, size));
  return buffer;
}

void* default_pool() {
  void* pool = nullptr;
  ok(hipDeviceGetDefaultMemPool(&pool, 0));
  return pool;
}

std::size_t free_bytes() {
  std::size_t bytes = 0;
  std::size_t total = 0;
  ok(hipMemGetInfo(&bytes, &total));
  return bytes;
}

// The tests share a process, so each leaves the device idle and the heap empty.
class Hip : public testing::Test {
 protected:
  // On a GPU, long fills of other memory hold the stream back.
  void write_late(Buffer buffer, cuda::Stream stream) {
    if (!is_simulated()) {
      if (ballast_.size == 0) ballast_ = allocate_plain(gib);
      for (int i = 0; i < 200; ++i) ok(hipMemsetD8Async(ballast_.address, 0, gib, stream));
    }
    ok(hipMemsetD8Async(buffer.address, 1, buffer.size, stream));
  }

  // It frees the buffer too.
  static void expect_exclusive(Buffer buffer, cuda::Stream stream) {
    ok(hipMemsetD8Async(buffer.address, 2, buffer.size, stream));
    ok(hipDeviceSynchronize());
    std::string bytes(buffer.size, 0);
    ok(hipMemcpyAsync(to_address(bytes.data()), buffer.address, buffer.size, 0, stream));
    ok(hipDeviceSynchronize());
    EXPECT_EQ(bytes.find_first_not_of('\2'), std::string::npos);
    ok(hipFreeAsync(buffer.address, stream));
  }

  void free_ballast() { ok(hipFree(std::exchange(ballast_, {}).address)); }

  void TearDown() override {
    ok(hipGetLastError());
    ok(hipDeviceSynchronize());
    free_ballast();
    EXPECT_EQ(live_bytes(), 0);
    ok(snug_trim(heap(), 0, 0));
  }

 private:
  Buffer ballast_;
};

TEST_F(Hip, StreamOrderedAllocationIsServedByTheHipBackend) {
  cuda::Stream stream = new_stream();
  const Buffer first = served(allocate(stream));
  write_late(first, stream);
  ok(hipFreeAsync(first.address, stream));
  const Buffer second = allocate(stream);
  EXPECT_EQ(second.address, first.address);
  expect(cuda::error_not_ready, hipStreamQuery(stream));
  expect_exclusive(second, stream);
  const char* backend = nullptr;
  ok(snug_backend(heap(), &backend));
  EXPECT_STREQ(backend, "hip");
}

TEST_F(Hip, NoOtherStreamGetsMemoryEarly) {
  cuda::Stream other = new_stream();
  for (cuda::Stream stream : {new_stream(), cuda::Stream{}, to_pointer(cuda::stream_per_thread)}) {
    const Buffer buffer = served(allocate(stream));
    write_late(buffer, stream);
    ok(hipFreeAsync(buffer.address, stream));
    expect_exclusive(served(allocate(other)), other);
  }
}

// HIP has no stream ids, so the hooks' word is all that tells the two streams apart.
TEST_F(Hip, AStreamDoesNotInheritFromTheLastWithItsHandle) {
  cuda::Stream gone = new_stream();
  const Buffer buffer = allocate(gone);
  write_late(buffer, gone);
  ok(hipFreeAsync(buffer.address, gone));
  ok(hipStreamDestroy(gone));
  cuda::Stream next = new_stream();
  expect_exclusive(served(allocate(next)), next);
}

TEST_F(Hip, PlainAllocationIsServedOnlyIfAskedForAndIsGoodOnAnyStream) {
  cuda::Stream stream = new_stream();
  const Buffer last = allocate(stream);
  write_late(last, stream);
  ok(hipFreeAsync(last.address, stream));
  const Buffer buffer = allocate_plain();
  EXPECT_EQ(is_served(buffer), serves_plain());
  expect_exclusive(buffer, new_stream());
  EXPECT_EQ(allocate_plain(0).address, 0);
}

TEST_F(Hip, APlainFreeWaitsForTheDevice) {
  cuda::Stream stream = new_stream();
  const Buffer buffer = served(serves_plain() ? allocate_plain() : allocate(stream));
  write_late(buffer, stream);
  ok(hipFree(buffer.address));
  ok(hipStreamQuery(stream));
}

TEST_F(Hip, ABadFreeIsTheThreadsLastError) {
  const Buffer buffer = allocate(nullptr);
  expect(cuda::error_invalid_value, hipFree(buffer.address + 512));
  expect(cuda::error_invalid_value, hipGetLastError());
  ok(hipFreeAsync(buffer.address, nullptr));
  expect(cuda::error_invalid_value, hipFreeAsync(buffer.address, nullptr));
  expect(cuda::error_invalid_value, hipGetLastError());
}

TEST_F(Hip, TooMuchIsTheThreadsLastError) {
  DevicePointer address = 0;
  const auto exceed = [&] {
    expect(cuda::error_out_of_memory, hipMallocAsync(&address, tib, nullptr));
  };
  expect_in(said_during(exceed), "out of memory on hip device 0");
  expect(cuda::error_out_of_memory, hipGetLastError());
}

TEST_F(Hip, OnlyTheDefaultPoolIsServed) {
  const PoolProperties properties;
  void* own = nullptr;
  ok(hipMemPoolCreate(&own, &properties));
  std::array<Buffer, 3> buffers{};
  ok(hipMallocFromPoolAsync(&buffers[0].address, mib, default_pool(), nullptr));
  ok(hipMallocFromPoolAsync(&buffers[1].address, mib, own, nullptr));
  ok(hipDeviceSetMemPool(0, own));
  buffers[2] = allocate(nullptr);
  EXPECT_TRUE(is_served(buffers[0]) && !is_served(buffers[1]) && !is_served(buffers[2]));
  for (const Buffer& buffer : buffers) ok(hipFreeAsync(buffer.address, nullptr));
  ok(hipMemPoolDestroy(own));
  ok(hipFreeAsync(served(allocate(nullptr)).address, nullptr));
}

TEST_F(Hip, TheDefaultPoolIsReportedAndTrimmed) {
  const Buffer buffer = served(allocate(nullptr));
  std::size_t used = 0;
  ok(hipMemPoolGetAttribute(default_pool(), pool_used, &used));
  EXPECT_EQ(used, buffer.size);
  const std::size_t before = free_bytes();
  ok(hipFreeAsync(buffer.address, nullptr));
  ok(hipDeviceSynchronize());
  EXPECT_GT(free_bytes(), before);
  ok(hipMemPoolTrimTo(default_pool(), 0));
  snug_stats stats{.struct_size = sizeof(snug_stats)};
  ok(snug_get_stats(heap(), 0, &stats));
  EXPECT_EQ(stats.all.held.current, 0);
}

TEST_F(Hip, ACaptureGetsNodesAndIsNotBroken) {
  cuda::Stream captured = new_stream();
  cuda::Stream other = new_stream();
  const Buffer before = allocate(other);
  write_late(before, other);
  ok(hipStreamBeginCapture(captured, capture_mode_global));
  const Buffer node = allocate(captured);
  EXPECT_FALSE(is_served(node));
  ok(hipFreeAsync(node.address, captured));
  expect(cuda::error_invalid_value, hipFreeAsync(before.address, captured));
  expect(cuda::error_invalid_value, hipGetLastError());
  ok(hipFree(before.address));
  ok(snug_trim(heap(), 0, 0));
  const Buffer during = served(allocate(nullptr));
  void* graph = nullptr;
  ok(hipStreamEndCapture(captured, &graph));
  expect_exclusive(during, nullptr);
}

TEST_F(Hip, TheHeapStartsAfreshAfterAReset) {
  cuda::Stream stream = new_stream();
  const Buffer buffer = allocate(stream);
  write_late(buffer, stream);
  ok(hipFreeAsync(buffer.address, stream));
  free_ballast();
  allocate_plain();
  ok(hipDeviceReset());
  EXPECT_EQ(live_bytes(), 0);
  stream = new_stream();
  expect_exclusive(served(allocate(stream)), stream);
}

TEST_F(Hip, PeersReachServedBuffers) {
  if (!is_simulated()) GTEST_SKIP() << "needs two devices";
  const Buffer buffer = served(allocate(nullptr));
  const cuda::AccessDescription access{.location = {.id = 1}};
  ok(hipMemPoolSetAccess(default_pool(), &access, 1));
  ok(hipSetDevice(1));
  const Buffer theirs = served(allocate(nullptr));
  EXPECT_EQ(live_bytes(1), theirs.size);
  ok(hipMemsetD8Async(buffer.address, 1, 1, nullptr));
  ok(hipFreeAsync(buffer.address, nullptr));
  ok(hipSetDevice(0));
  ok(hipDeviceEnablePeerAccess(1, 0));
  expect_exclusive(theirs, nullptr);
}

}  // namespace
}  // namespace snug::stand_in
