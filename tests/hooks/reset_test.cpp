// What a reset of a device takes away, and what outlasts it.
#include "hooks/program.hpp"

namespace snug::stand_in {
namespace {

// It leaves the heap with events, attached streams and a cache, none of which outlast a reset.
void work_on_two_streams() {
  for (const Stream stream : {new_stream(), new_stream()}) {
    for (const std::size_t size : small_and_large)
      free_on(stream, use(served(allocate(size, stream)), stream));
  }
}

void expect_to_start_afresh() {
  start();
  for (int round = 0; round < 2; ++round) {
    work_on_two_streams();
    use(allocate(mib, {}), {});
    ok(cuMemFree_v2(allocate(mib, {}).address));
    ok(cuDevicePrimaryCtxReset_v2(0));
    EXPECT_FALSE(has_started(0));
    use_device(0);
  }
  work_on_two_streams();
}

TEST(Reset, TheHeapStartsAfresh) {
  expect_to_start_afresh();
}

TEST(Reset, AHeapOfSegmentsStartsAfresh) {
  setenv("SNUGALLOC_CONF", "strategy:segments", 1);
  expect_to_start_afresh();
}

TEST(Reset, PlainBuffersEndAndStreamOrderedOnesOutlastIt) {
  const Stream stream = start();
  const Buffer plain = use(allocate_plain(most_of_device), stream);
  const Buffer ordered = use(allocate(mib, stream), stream);
  byte_at(ordered.pointer()) = std::byte{42};
  ok(cuDevicePrimaryCtxReset_v2(0));
  EXPECT_LT(used_bytes(0), 64 * mib);
  use_device(0);
  expect(cuda::error_invalid_value, cuMemFree_v2(plain.address));
  EXPECT_TRUE(byte_at(ordered.pointer()) == std::byte{42});
  free_on({}, use(ordered, {}));
  EXPECT_EQ(live_bytes(), 0);
}

TEST(Reset, PlainBuffersGoBackBesideAnIdleDevice) {
  start();
  use_device(1);
  use_device(0);
  allocate_plain(most_of_device);
  ok(cuDevicePrimaryCtxReset_v2(0));
  EXPECT_LT(used_bytes(0), 64 * mib);
}

// The driver refuses to wait for such a device, whose work is then still running.
TEST(Reset, ItEndsACaptureAndUnmapsNothingUnderWork) {
  const Stream stream = start();
  free_on(stream, use(allocate(most_of_device, stream), stream));
  begin_graph(new_stream());
  ok(cuDevicePrimaryCtxReset_v2(0));
  use_device(0);
  EXPECT_EQ(is_served(allocate_plain(mib)), serves_plain());
  work_on_two_streams();
}

TEST(Reset, NothingIsServedUntilTheDeviceIsStartedAgain) {
  start();
  free_on({}, allocate(mib, {}));
  allocate(kib, {});
  ok(cuDevicePrimaryCtxReset_v2(0));
  DevicePointer address = 0;
  expect(error_context_destroyed, cuMemAllocAsync(&address, kib, nullptr));
  expect(error_context_destroyed, cuMemAlloc_v2(&address, kib));
}

TEST(Reset, OneThatIsRefusedLeavesQueuedWorkItsMemory) {
  const Stream stream = start();
  const Buffer buffer = use(allocate(most_of_device, stream), stream);
  free_on(stream, buffer);
  const Buffer kept = allocate_plain(mib);
  fail_call("cuDevicePrimaryCtxReset_v2", error_unknown);
  const Stream capturing = new_stream();
  begin_graph(capturing);
  expect(error_unknown, cuDevicePrimaryCtxReset_v2(0));
  ok(cuStreamDestroy_v2(capturing.handle));
  const Stream other = new_stream();
  use(allocate(most_of_device, other), other);
  ok(cuMemFree_v2(kept.address));
}

TEST(Reset, ItWaitsForAPeerThatStillUsesAFreedSegment) {
  setenv("SNUGALLOC_CONF", "strategy:segments", 1);
  start();
  cuda::Context owner = use_device(0);
  const Buffer buffer = served(allocate(32 * mib, {}));
  use_device(1);
  ok(cuCtxEnablePeerAccess(owner, 0));
  const Stream peer = new_stream();
  free_on(peer, use(buffer, peer));
  ok(cuDevicePrimaryCtxReset_v2(0));
  EXPECT_FALSE(is_busy(peer));
}

TEST(Reset, ItWaitsForAPeerThatUsesASegmentOfAPool) {
  start();
  cuda::Context owner = use_device(0);
  const snug_pool_options options{.struct_size = sizeof options, .strategy = "segments"};
  snug_pool pool = 0;
  ok(snug_create_pool(heap(), &options, &pool));
  ok(snug_use_pool(heap(), pool, nullptr));
  const Buffer buffer = allocate_tensor(32 * mib, {});
  ok(snug_use_pool(heap(), 0, nullptr));
  use_device(1);
  ok(cuCtxEnablePeerAccess(owner, 0));
  const Stream peer = new_stream();
  ok(snug_record_stream_of(heap(), use(buffer, peer).pointer(), 1, peer.handle));
  ok(snug_free(heap(), buffer.pointer(), nullptr));
  ok(cuDevicePrimaryCtxReset_v2(0));
  EXPECT_FALSE(is_busy(peer));
}

TEST(Reset, ADeviceThatWasResetEnablesItsPeersAgain) {
  start();
  for (int round = 1; round <= 2; ++round) {
    use_device(1);
    ok(snug_enable_peer_access(heap(), 1, 0));
    EXPECT_EQ(calls_of("cuCtxEnablePeerAccess"), round);
    ok(cuDevicePrimaryCtxReset_v2(1));
  }
}

TEST(Reset, OneThatIsRefusedLeavesACaptureWhole) {
  start();
  const Buffer buffer = allocate_plain(mib);
  begin_graph(new_stream());
  fail_call("cuDevicePrimaryCtxReset_v2", error_unknown);
  expect(error_unknown, cuDevicePrimaryCtxReset_v2(0));
  if (serves_plain()) ok(cuMemFree_v2(buffer.address));
  EXPECT_EQ(calls_of("cuCtxSynchronize"), 0);
}

TEST(Reset, OneThatIsRefusedLosesNoSegment) {
  setenv("SNUGALLOC_CONF", "strategy:segments", 1);
  start();
  const Buffer buffer = served(allocate(32 * mib, {}));
  const Stream capturing = new_stream();
  begin_graph(capturing);
  fail_call("cuDevicePrimaryCtxReset_v2", error_unknown);
  expect(error_unknown, cuDevicePrimaryCtxReset_v2(0));
  ok(cuStreamDestroy_v2(capturing.handle));
  free_on({}, use(buffer, {}));
  EXPECT_EQ(live_bytes(), 0);
  ok(snug_trim(heap(), 0, 0));
  EXPECT_EQ(used_bytes(0), 0);
}

class ResetAfterAFault : public testing::TestWithParam<const char*> {};

TEST_P(ResetAfterAFault, EveryLostBufferIsFreed) {
  setenv("SNUGALLOC_CONF", GetParam(), 1);
  const bool segments = std::string_view(GetParam()).starts_with("strategy:segments");
  const Stream stream = start();
  use_device(1);
  use_device(0);
  for (int i = 0; i < 2; ++i) segments ? allocate(32 * mib, stream) : allocate_plain(32 * mib);
  ok(cuStreamSynchronize(stream.handle));
  ok(cuStreamDestroy_v2(stream.handle));
  ok(cuMemPoolTrimTo(default_pool(), 0));
  fail_call("cuCtxSynchronize", error_unknown);
  EXPECT_EQ(said_during([] { ok(cuDevicePrimaryCtxReset_v2(0)); }), "");
  use_device(1);
  free_on({1, nullptr}, served(allocate(32 * mib, {1, nullptr})));
  use_device(0);
  EXPECT_EQ(live_bytes(), 0);
  free_on({}, use(served(allocate(kib, {})), {}));
}

INSTANTIATE_TEST_SUITE_P(With, ResetAfterAFault,
                         testing::Values("cache_limit:0", "debug:on", "strategy:segments",
                                         "strategy:segments,release_threshold:0",
                                         "strategy:segments,debug:on"),
                         [](const auto& each) { return std::to_string(each.index); });

// The driver gives the second heap the first one's addresses.
TEST(Reset, TheFreeOfALostBufferCannotHitAnother) {
  start();
  snug_allocator* combined = nullptr;
  snug_allocator* pinned = nullptr;
  ok(snug_allocator_of_kind(heap(), SNUG_KIND_PINNED, SNUG_WRITE_COMBINED, &combined));
  ok(snug_allocator_of_kind(heap(), SNUG_KIND_PINNED, 0, &pinned));
  void* lost = nullptr;
  ok(snug_malloc(combined, 32 * mib, 0, nullptr, &lost));
  ok(cuDevicePrimaryCtxReset_v2(0));
  use_device(0);
  void* fresh = nullptr;
  if (snug_malloc(pinned, 32 * mib, 0, nullptr, &fresh) != SNUG_OK)
    expect_in(snug_last_error(), "free them first");
  EXPECT_NE(fresh, lost);
  ok(snug_free(heap(), lost, nullptr));
  ok(snug_malloc(pinned, 32 * mib, 0, nullptr, &fresh));
}

TEST(Reset, AFreeDoesNotWaitForADeviceThatHasNotBeenStartedSince) {
  const Buffer buffer = recorded_on_first_device();
  ok(cuDevicePrimaryCtxReset_v2(0));
  ok(snug_free(heap(), buffer.pointer(), nullptr));
  use(allocate_tensor(most_of_device, {.device = 1}), {.device = 1});
}

TEST(Reset, AFreeStillWaitsForADeviceThatHasBeenStartedAgain) {
  const Buffer buffer = recorded_on_first_device();
  ok(cuDevicePrimaryCtxReset_v2(0));
  cuda::Context owner = use_device(1);
  use_device(0);
  ok(cuCtxEnablePeerAccess(owner, 0));
  ok(snug_free(heap(), use(buffer, {}).pointer(), nullptr));
  ASSERT_TRUE(is_busy({}));
  allocate_tensor(most_of_device, {.device = 1});
  EXPECT_FALSE(is_busy({}));
}

// The hooks do not see every kind of allocation, so such a free may be the driver's.
TEST(Reset, AFreeAtADestroyedAddressGoesToTheDriver) {
  setenv("SNUGALLOC_CONF", "strategy:segments", 1);
  start();
  const Buffer tensor = allocate_tensor(32 * mib, {});
  ok(cuDevicePrimaryCtxReset_v2(0));
  use_device(0);
  const int frees = calls_of("cuMemFree_v2");
  expect(cuda::error_invalid_value, cuMemFree_v2(tensor.address));
  EXPECT_EQ(calls_of("cuMemFree_v2"), frees + 1);
}

TEST(Reset, ASegmentThatCouldNotBeFreedIsNeverFreedLater) {
  setenv("SNUGALLOC_CONF", "strategy:segments", 1);
  const Stream stream = start();
  free_on(stream, allocate(32 * mib, stream));
  fail_call("cuMemFree_v2", error_unknown);
  expect_in(said_during([] { ok(cuDevicePrimaryCtxReset_v2(0)); }), "cuMemFree_v2");
  use_device(0);
  const int frees = calls_of("cuMemFree_v2");
  ok(snug_trim(heap(), 0, 0));
  EXPECT_EQ(calls_of("cuMemFree_v2"), frees);
  use(served(allocate(32 * mib, {})), {});
}

TEST(Reset, TheRestOfADestroyedSegmentIsNotHandedOut) {
  setenv("SNUGALLOC_CONF", "strategy:segments", 1);
  start();
  use_device(1);
  allocate(kib, {});
  use_device(0);
  const Buffer tensor = allocate_tensor(kib, {});
  free_on({}, allocate(kib, {}));
  ok(cuDevicePrimaryCtxReset_v2(0));
  use_device(0);
  expect_in(said_during([] { use(allocate(kib, {}), {}); }), "has destroyed its buffers");
  EXPECT_EQ(live_bytes(), kib);
  ok(snug_free(heap(), tensor.pointer(), nullptr));
  use(served(allocate(kib, {})), {});
}

}  // namespace
}  // namespace snug::stand_in
