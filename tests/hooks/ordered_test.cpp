// Stream-ordered allocation.
#include "hooks/program.hpp"

namespace snug::stand_in {
namespace {

TEST(Ordered, IsServedAndReusedWithoutTheDriver) {
  const Stream stream = start();
  const Buffer first = use(served(allocate(3 * mib, stream)), stream);
  EXPECT_EQ(first.address % 256, 0);
  EXPECT_EQ(live_bytes(), 3 * mib);
  free_on(stream, first);
  EXPECT_EQ(live_bytes(), 0);
  EXPECT_EQ(use(allocate(3 * mib, stream), stream).address, first.address);
  EXPECT_EQ(calls_of("cuMemAllocAsync") + calls_of("cuMemFreeAsync"), 0);
  EXPECT_TRUE(is_busy(stream));
}

TEST(Ordered, NothingAndNullPointersAreLeftToTheDriver) {
  const Stream stream = start();
  served(allocate(mib, stream));
  EXPECT_EQ(allocate(0, stream).address, 0);
  expect(cuda::error_invalid_value, cuMemAllocAsync(nullptr, mib, stream.handle));
  EXPECT_EQ(calls_of("cuMemAllocAsync"), 2);
  free_on(stream, {});
  ok(cuMemFree_v2(0));
  expect(cuda::error_invalid_value, cuMemFreeAsync(0x1000, stream.handle));
  EXPECT_EQ(calls_of("cuMemFreeAsync"), 2);
  EXPECT_EQ(live_bytes(), mib);
}

TEST(Ordered, TooMuchIsOutOfMemory) {
  const Stream stream = start();
  DevicePointer address = 0;
  const std::string said = said_during([&] {
    for (const std::size_t size : {2 * device_bytes, max_bytes, unlimited}) {
      expect(cuda::error_out_of_memory, cuMemAllocAsync(&address, size, stream.handle));
    }
  });
  expect_in(said, "out of memory on cuda device 0");
  served(allocate(most_of_device, stream));
}

TEST(Ordered, TheDriverDoesNotServeWhatTheHardLimitRefuses) {
  setenv("SNUGALLOC_CONF", "hard_limit:64MiB", 1);
  const Stream stream = start();
  DevicePointer address = 0;
  const auto exceed = [&] {
    expect(cuda::error_out_of_memory, cuMemAllocAsync(&address, 128 * mib, stream.handle));
  };
  expect_in(said_during(exceed), "hard_limit");
}

TEST(Ordered, AContextOfTheProgramsOwnGetsTheDriversMemory) {
  const Stream primary = start();
  cuda::Context context = nullptr;
  ok(cuCtxCreate_v2(&context, 0, 0));
  const Stream own = new_stream();
  EXPECT_FALSE(is_served(allocate(mib, own)));
  EXPECT_FALSE(is_served(allocate(mib, {})));
  EXPECT_FALSE(is_served(allocate_plain(mib)));
  // It is the stream's context that counts.
  const Buffer buffer = served(allocate(most_of_device, primary));
  free_on(own, use(buffer, own));
  EXPECT_FALSE(is_busy(own));  // No event of the heap's covers that context.
  use_device(0);
  EXPECT_FALSE(is_served(allocate(mib, own)));
  use(served(allocate(most_of_device, primary)), primary);
}

TEST(Ordered, WithoutAContextTheDriverRefuses) {
  const Buffer buffer = allocate(mib, start());
  ok(cuCtxSetCurrent(nullptr));
  DevicePointer address = 0;
  expect(cuda::error_invalid_context, cuMemAllocAsync(&address, mib, nullptr));
  expect(cuda::error_invalid_context, cuMemAlloc_v2(&address, mib));
  expect(cuda::error_invalid_context, cuMemFreeAsync(buffer.address, nullptr));
  served(buffer);
}

TEST(Ordered, NoOtherStreamGetsMemoryEarly) {
  const std::array streams{start(), new_stream(), Stream{},
                           Stream{0, to_pointer(cuda::stream_legacy)}};
  for (const std::size_t size : small_and_large) {
    for (const Stream stream : streams) {
      const Stream simulated = to_address(stream.handle) == cuda::stream_legacy ? Stream{} : stream;
      free_on(stream, use(served(allocate(size, stream)), simulated));
    }
  }
}

TEST(Ordered, AFreeIsInTheOrderOfTheStreamThatItNames) {
  const Stream owner = start();
  const Stream other = new_stream();
  for (const std::size_t size : small_and_large) {
    const Buffer buffer = allocate(size, owner);
    ok(cuStreamSynchronize(owner.handle));
    free_on(other, use(buffer, other));
    EXPECT_TRUE(is_busy(other));
    free_on(owner, use(served(allocate(size, owner)), owner));
  }
}

TEST(Ordered, AStreamDoesNotInheritFromTheLastWithItsHandle) {
  Stream stream = start();
  for (const std::size_t size : small_and_large) {
    free_on(stream, use(allocate(size, stream), stream));
    ok(cuStreamDestroy_v2(stream.handle));
    const Stream next = new_stream();
    ASSERT_EQ(next.handle, stream.handle);
    free_on(next, use(served(allocate(size, next)), next));
    stream = next;
  }
}

TEST(Ordered, ABufferOutlivesItsStream) {
  const Stream gone = start();
  const Stream other = new_stream();
  const Buffer buffer = use(allocate(most_of_device, gone), gone);
  ok(cuStreamSynchronize(gone.handle));
  ok(cuStreamDestroy_v2(gone.handle));
  free_on(other, use(buffer, other));
  use(served(allocate(most_of_device, {})), {});
}

TEST(Ordered, AStreamThatAFrameworkAttachedMayBeDestroyedUnderIt) {
  start();
  use_device(1);
  const Stream gone = new_stream();
  ok(snug_attach_stream(heap(), 1, gone.handle));
  ok(snug_free(heap(), use(allocate_tensor(most_of_device, gone), gone).pointer(), gone.handle));
  ok(cuStreamDestroy_v2(gone.handle));
  use(served(allocate(most_of_device, {1})), {1});
}

TEST(Ordered, ABadFreeIsAnInvalidValueAndChangesNothing) {
  const Stream stream = start();
  const Buffer buffer = allocate(mib, stream);
  const Buffer freed = allocate(mib, stream);
  const Buffer tensor = allocate_tensor(mib, stream);
  free_on(stream, freed);
  for (const DevicePointer bad : {buffer.address + 512, freed.address, tensor.address}) {
    expect(cuda::error_invalid_value, cuMemFreeAsync(bad, stream.handle));
    expect(cuda::error_invalid_value, cuMemFree_v2(bad));
  }
  EXPECT_EQ(live_bytes(), 2 * mib);
  EXPECT_EQ(calls_of("cuMemFreeAsync") + calls_of("cuMemFree_v2"), 0);
}

TEST(Ordered, APlainFreeDoesNotWaitAndNothingIsReusedEarly) {
  const Stream stream = start();
  const Stream other = new_stream();
  for (const std::size_t size : small_and_large) {
    ok(cuMemFree_v2(use(allocate(size, stream), stream).address));
    EXPECT_TRUE(is_busy(stream));
    EXPECT_EQ(live_bytes(), 0);
    free_on(other, use(served(allocate(size, other)), other));
  }
}

TEST(Ordered, ItSharesTheHeapWithAFramework) {
  const Stream stream = start();
  const Stream other = new_stream();
  ok(snug_free(heap(), use(allocate_tensor(most_of_device, stream), stream).pointer(),
               stream.handle));
  free_on(other, use(served(allocate(most_of_device, other)), other));
  use(allocate_tensor(most_of_device, stream), stream);
}

TEST(Ordered, ItIsNotInThePoolThatTheThreadUses) {
  const Stream stream = start();
  const snug_pool_options options{.struct_size = sizeof(snug_pool_options), .tag = "weights"};
  snug_pool pool = 0;
  ok(snug_create_pool(heap(), &options, &pool));
  ok(snug_use_pool(heap(), pool, nullptr));
  const Buffer buffer = served(allocate(mib, stream));
  const Buffer tensor = allocate_tensor(mib, stream);
  ok(snug_sleep(heap(), "weights", SNUG_DROP_CONTENTS));
  EXPECT_EQ(device_of(buffer.pointer()), 0);
  EXPECT_EQ(device_of(tensor.pointer()), -1);
}

TEST(Ordered, ShortLivedStreamsLeaveNoEventsBehind) {
  start();
  for (int i = 0; i < 1000; ++i) {
    const Stream stream = new_stream();
    free_on(stream, served(allocate(kib, stream)));
    ok(cuStreamDestroy_v2(stream.handle));
    ok(cuCtxSynchronize());
  }
  EXPECT_LT(calls_of("cuEventCreate") - calls_of("cuEventDestroy_v2"), 200);
}

TEST(Ordered, AWarmPairAsksTheDriverNothing) {
  const Stream stream = start();
  for (int i = 0; i < 2; ++i) free_on(stream, served(allocate(kib, stream)));
  const auto calls = [] { return calls_of("cuStreamIsCapturing") + calls_of("cuEventRecord"); };
  const int before = calls();
  free_on(stream, allocate(kib, stream));
  EXPECT_EQ(calls(), before);
}

}  // namespace
}  // namespace snug::stand_in
