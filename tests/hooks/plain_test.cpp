// Plain allocation, which is served with --all.
#include "hooks/program.hpp"

namespace snug::stand_in {
namespace {

TEST(Plain, IsGoodOnAnyStream) {
  const Stream last_owner = start();
  const Stream other = new_stream();
  for (const std::size_t size : small_and_large) {
    free_on(last_owner, use(allocate(size, last_owner), last_owner));
    free_on({}, use(allocate(size, {}), {}));
    const Buffer buffer = served(allocate_plain(size));
    EXPECT_EQ(buffer.address % 256, 0);
    claim_for_host(buffer.pointer(), size);
    ok(cuMemFree_v2(use(buffer, other).address));
  }
  EXPECT_EQ(calls_of("cuMemAlloc_v2") + calls_of("cuMemFree_v2"), 0);
}

// Programs rely on that to read the results of work that never touched the buffer.
TEST(Plain, AFreeWaitsForTheWholeDevice) {
  const Stream stream = start();
  const Buffer buffer = allocate_plain(mib);
  use(allocate(mib, stream), stream);
  ok(cuMemFree_v2(buffer.address));
  EXPECT_FALSE(is_busy(stream));
  EXPECT_EQ(allocate_plain(mib).address, buffer.address);
}

TEST(Plain, AFreeGivesTheErrorOfAFailedKernel) {
  start();
  const Buffer buffer = allocate_plain(mib);
  constexpr Result illegal_address = 700;
  fail_call("cuCtxSynchronize", illegal_address);
  expect(illegal_address, cuMemFree_v2(buffer.address));
}

TEST(Plain, AFreeDuringACaptureBreaksNoneAndNothingIsReusedEarly) {
  const Stream captured = start();
  const Stream other = new_stream();
  const Buffer buffer = use(allocate_plain(mib), other);
  begin_graph(captured);
  ok(cuMemFree_v2(buffer.address));
  use(allocate(mib, {}), {});
  end_graph(captured);
  claim_for_host(served(allocate_plain(mib)).pointer(), mib);
}

TEST(Plain, DuringACaptureTheDriverSaysWhoMayAllocate) {
  begin_graph(start());
  int mode = cuda::capture_mode_relaxed;
  ok(cuThreadExchangeStreamCaptureMode(&mode));
  allocate_plain(mib);
  ok(cuThreadExchangeStreamCaptureMode(&mode));
  DevicePointer address = 0;
  expect(error_capture_unsupported, cuMemAlloc_v2(&address, mib));
}

TEST(Plain, MayBeFreedInTheOrderOfAStream) {
  const Stream stream = start();
  for (const std::size_t size : small_and_large) {
    free_on(stream, use(allocate_plain(size), stream));
    EXPECT_TRUE(is_busy(stream));
    const Buffer next = served(allocate_plain(size));
    claim_for_host(next.pointer(), size);
    ok(cuMemFree_v2(next.address));
  }
}

TEST(Plain, BadArgumentsGetTheDriversErrors) {
  start();
  const Buffer buffer = allocate_plain(mib);
  DevicePointer address = 0;
  expect(cuda::error_invalid_value, cuMemAlloc_v2(&address, 0));
  expect(cuda::error_invalid_value, cuMemAlloc_v2(nullptr, mib));
  expect(cuda::error_out_of_memory, cuMemAlloc_v2(&address, unlimited));
  expect(cuda::error_invalid_value, cuMemFree_v2(buffer.address + 512));
  ok(cuMemFree_v2(buffer.address));
  expect(cuda::error_invalid_value, cuMemFree_v2(buffer.address));
}

TEST(Plain, RowsAreAMultipleOf512BytesApart) {
  start();
  Buffer buffer;
  std::size_t pitch = 0;
  for (const unsigned element_size : {4U, 8U, 16U}) {
    ok(cuMemAllocPitch_v2(&buffer.address, &pitch, 1040, 3, element_size));
    EXPECT_EQ(pitch, 1536);
    EXPECT_EQ(live_bytes(), 3 * pitch);
    EXPECT_EQ(buffer.address % 512, 0);
    ok(cuMemFree_v2(buffer.address));
  }
  expect(cuda::error_invalid_value, cuMemAllocPitch_v2(&buffer.address, &pitch, 1040, 3, 2));
  expect(cuda::error_invalid_value, cuMemAllocPitch_v2(&buffer.address, &pitch, 0, 3, 4));
  expect(cuda::error_invalid_value, cuMemAllocPitch_v2(&buffer.address, nullptr, 1040, 3, 4));
  // The product of these would wrap around to one row.
  expect(cuda::error_out_of_memory,
         cuMemAllocPitch_v2(&buffer.address, &pitch, 512, (std::size_t{1} << 55) + 1, 4));
}

TEST(Plain, FreedMemoryCountsAsFree) {
  start();
  const Buffer buffer = served(allocate_plain(256 * mib));
  EXPECT_EQ(free_bytes(), device_bytes - (256 * mib));
  ok(cuMemFree_v2(buffer.address));
  EXPECT_EQ(free_bytes(), device_bytes);
}

// A handle for another process could not name a part of a segment.
TEST(Plain, IsLeftToTheDriverWithoutPages) {
  setenv("SNUGALLOC_CONF", "strategy:segments", 1);
  const Stream stream = start();
  expect_in(said_during([] { EXPECT_FALSE(is_served(allocate_plain(mib))); }), "paged");
  // The heap's first segment starts with this buffer, and must not go with it.
  const Buffer first = served(allocate(kib, stream));
  const Buffer second = allocate(kib, stream);
  ok(cuMemFree_v2(first.address));
  use(second, stream);
}

}  // namespace
}  // namespace snug::stand_in
