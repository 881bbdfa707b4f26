// What other threads do while the driver decides on a reset.
#include <atomic>
#include <future>
#include <thread>

#include "hooks/program.hpp"

namespace snug::stand_in {
namespace {

// Another thread takes the step, and ends, before the caller goes on.
std::function<void()> on_another_thread(std::function<void()> step) {
  return [step = std::move(step)] {
    const std::jthread other([&] {
      use_device(0);
      step();
    });
  };
}

// Its own function frees the buffer, and so must put that off.
snug_pool pool_that_frees(Buffer& buffer) {
  const snug_pool_options options{
      .struct_size = sizeof(snug_pool_options),
      .allocate = [](void* to_free, std::size_t /*size*/, int /*device*/) -> void* {
        alignas(4 * kib) static std::array<std::byte, 2 * mib> memory;
        ok(cuMemFree_v2(static_cast<Buffer*>(to_free)->address));
        return memory.data();
      },
      .release = [](void* /*context*/, void* /*pointer*/, std::size_t /*size*/, int /*device*/) {},
      .context = &buffer};
  snug_pool pool = 0;
  ok(snug_create_pool(heap(), &options, &pool));
  return pool;
}

// On the device that is not being reset.
void allocate_in(snug_pool pool) {
  use_device(1);
  ok(snug_use_pool(heap(), pool, nullptr));
  allocate_tensor(kib, {.device = 1});
}

// A heap of segments serves none, and says so.
Buffer allocate_from_driver(std::size_t size) {
  Buffer buffer;
  said_during([&] { buffer = allocate_plain(size); });
  EXPECT_FALSE(is_served(buffer));
  return buffer;
}

// The driver would take the address of a segment's first buffer for that of the whole segment.
struct DuringARefusedReset : testing::Test {
  void SetUp() override {
    setenv("SNUGALLOC_CONF", "strategy:segments", 1);
    start();
    first = served(allocate(kib, {}));
    neighbour = allocate_tensor(kib, {});
  }

  void TearDown() override {
    EXPECT_EQ(calls_of("cuMemFree_v2"), 0);
    ok(snug_free(heap(), use(neighbour, {}).pointer(), nullptr));
  }

  static void reset_beside(const std::function<void()>& step) {
    before_each_reset(on_another_thread(step));
    fail_call("cuDevicePrimaryCtxReset_v2", error_unknown);
    expect(error_unknown, cuDevicePrimaryCtxReset_v2(0));
  }

  // The reset cannot wait for a device that captures, so it leaves the buffers live.
  static void reset_busy_device_beside(const std::function<void()>& step) {
    const Stream capturing = new_stream();
    begin_graph(capturing);
    reset_beside(step);
    ok(cuStreamDestroy_v2(capturing.handle));
  }

  Buffer first;
  Buffer neighbour;
};

TEST_F(DuringARefusedReset, AFreeStaysWithTheHeap) {
  reset_busy_device_beside([&] { ok(cuMemFree_v2(first.address)); });
  EXPECT_EQ(live_bytes(), kib);
}

TEST_F(DuringARefusedReset, AFreeInAPoolsOwnFunctionStaysWithTheHeap) {
  const snug_pool pool = pool_that_frees(first);
  reset_busy_device_beside([&] { allocate_in(pool); });
  ok(snug_trim(heap(), 0, 0));
  EXPECT_EQ(live_bytes(), kib);
}

TEST_F(DuringARefusedReset, AFreeOfWhatTheResetHasFreedIsAnError) {
  reset_beside([&] { expect(cuda::error_invalid_value, cuMemFree_v2(first.address)); });
  EXPECT_EQ(live_bytes(), kib);
}

// The driver has reset the device, and the heap has not yet heard of it.
struct JustAfterAReset : testing::Test {
  void SetUp() override {
    setenv("SNUGALLOC_CONF", "strategy:segments", 1);
    start();
    lost = served(allocate(32 * mib, {}));
    // Having failed to wait, the reset leaves the buffer live.
    fail_call("cuCtxSynchronize", error_unknown);
  }

  void expect_driver_to_get_back(const std::function<Buffer()>& allocate_one) const {
    after_each_reset(on_another_thread([&] {
      const Buffer fresh = allocate_one();
      EXPECT_EQ(fresh.address, lost.address);
      free_on({}, fresh);
    }));
    ok(cuDevicePrimaryCtxReset_v2(0));
    EXPECT_EQ(own_allocations(), 0);
    EXPECT_EQ(live_bytes(), 0);
  }

  Buffer lost;
};

TEST_F(JustAfterAReset, APlainBufferAtALostAddressIsTheDrivers) {
  expect_driver_to_get_back([] { return allocate_from_driver(32 * mib); });
}

TEST_F(JustAfterAReset, APoolsBufferAtALostAddressIsTheDrivers) {
  expect_driver_to_get_back([] {
    Buffer buffer{.size = 32 * mib};
    ok(cuMemAllocFromPoolAsync(&buffer.address, buffer.size, new_pool(), nullptr));
    return buffer;
  });
}

// Its release is put off until the driver has refused, and then fails.
struct AfterARefusedReset : testing::Test {
  void SetUp() override {
    setenv("SNUGALLOC_CONF", "strategy:segments", 1);
    start();
    free_on({}, served(allocate(most_of_device, {})));
    // The heap learns that the segment is idle, and keeps it.
    ok(cuCtxSynchronize());
    ok(snug_trim(heap(), 0, most_of_device));
    // Having failed to wait, the reset leaves the cache.
    fail_call("cuCtxSynchronize", error_unknown);
    before_each_reset(on_another_thread([] {
      ok(snug_trim(heap(), 0, 0));
      fail_call("cuDevicePrimaryCtxReset_v2", error_unknown);
    }));
    after_each_reset([] { fail_call("cuMemFree_v2", error_unknown); });
    expect_in(said_during([] { expect(error_unknown, cuDevicePrimaryCtxReset_v2(0)); }),
              "cuMemFree_v2");
    ASSERT_GE(used_bytes(0), most_of_device);
  }
};

TEST_F(AfterARefusedReset, APoolsTrimReleasesWhatCouldNotBe) {
  ok(cuMemPoolTrimTo(default_pool(), 0));
  EXPECT_LT(used_bytes(0), most_of_device);
}

TEST_F(AfterARefusedReset, TheHeapGetsThatMemory) {
  use(allocate_tensor(most_of_device, {}), {});
}

TEST_F(AfterARefusedReset, AnotherLibraryGetsThatMemory) {
  use(allocate_from_driver(most_of_device), {});
}

TEST(DuringAReset, AFreeLeavesNoEventThatTheResetHasDestroyed) {
  start();
  const Buffer buffer = served(allocate(32 * mib, {}));
  before_each_reset(on_another_thread([&] { ok(cuMemFree_v2(buffer.address)); }));
  ok(cuDevicePrimaryCtxReset_v2(0));
  use_device(0);
  use(served(allocate(32 * mib, {})), {});
  EXPECT_EQ(live_bytes(), 32 * mib);
}

TEST(DuringAReset, AFreeThatIsPutOffIsDoneBeforeItReturns) {
  start();
  Buffer buffer = served(allocate(32 * mib, {}));
  const snug_pool pool = pool_that_frees(buffer);
  before_each_reset(on_another_thread([&] { allocate_in(pool); }));
  ok(cuDevicePrimaryCtxReset_v2(0));
  EXPECT_EQ(live_bytes(), 0);
}

// Its free must outwait every device, but the one that is being reset can have no event.
struct BesideAReset : testing::TestWithParam<bool> {};

TEST_P(BesideAReset, AThreadOfAnotherDeviceGoesOn) {
  start();
  free_on({}, allocate(kib, {}));
  use_device(1);
  const Buffer buffer = served(allocate(32 * mib, {.device = 1}));
  use_device(0);
  const auto trim = [] { ok(snug_trim(heap(), 1, 0)); };
  before_each_reset(on_another_thread([&] {
    use_device(1);
    ok(cuMemFree_v2(buffer.address));
    free_on({.device = 1}, served(allocate(most_of_device, {.device = 1})));
  }));
  after_each_reset([&] { const std::jthread other(trim); });
  if (const bool busy = GetParam(); busy) fail_call("cuCtxSynchronize", error_unknown);
  ok(cuDevicePrimaryCtxReset_v2(0));
  trim();
  EXPECT_LT(used_bytes(1), 32 * mib);
}

INSTANTIATE_TEST_SUITE_P(IdleOrBusy, BesideAReset, testing::Bool());

TEST(DuringAReset, AnIdleDeviceKeepsNoBufferOfAnother) {
  const Buffer buffer = recorded_on_first_device();
  before_each_reset(on_another_thread([&] {
    use_device(1);
    ok(snug_free(heap(), buffer.pointer(), nullptr));
    use(allocate_tensor(most_of_device, {.device = 1}), {.device = 1});
  }));
  ok(cuDevicePrimaryCtxReset_v2(0));
}

TEST(DuringAReset, NoPoolSleepsUnderTheWorkOfABusyDevice) {
  start();
  free_on({}, allocate(kib, {}));
  use_device(1);
  const snug_pool_options options{.struct_size = sizeof(snug_pool_options), .tag = "weights"};
  snug_pool pool = 0;
  ok(snug_create_pool(heap(), &options, &pool));
  allocate_in(pool);
  const auto sleep = [] { return snug_sleep(heap(), "weights", SNUG_DROP_CONTENTS); };
  before_each_reset(on_another_thread([&] { EXPECT_EQ(sleep(), SNUG_ERROR_UNSUPPORTED); }));
  fail_call("cuCtxSynchronize", error_unknown);
  ok(cuDevicePrimaryCtxReset_v2(0));
  ok(sleep());
}

TEST(DuringAReset, AnotherOfTheSameDeviceWaitsItsTurn) {
  start();
  free_on({}, allocate(kib, {}));
  std::atomic<int> arrived = 0;
  std::future<void> second;
  before_each_reset([&] {
    if (++arrived > 1) return;
    second = std::async(std::launch::async, [] { ok(cuDevicePrimaryCtxReset_v2(0)); });
    EXPECT_EQ(second.wait_for(std::chrono::milliseconds(100)), std::future_status::timeout);
  });
  ok(cuDevicePrimaryCtxReset_v2(0));
  second.get();
  EXPECT_EQ(arrived, 2);
}

}  // namespace
}  // namespace snug::stand_in
