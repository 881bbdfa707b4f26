// What other threads do while the driver decides on a reset.
#include <atomic>
#include <future>
#include <thread>

#include "hooks/program.hpp"

namespace snug::stand_in {
namespace {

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
    before_each_reset([&] {
      const std::jthread other([&] {
        use_device(0);
        step();
      });
    });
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
  const snug_pool_options options{
      .struct_size = sizeof(snug_pool_options),
      .allocate = [](void* to_free, std::size_t /*size*/, int /*device*/) -> void* {
        alignas(4 * kib) static std::array<std::byte, 2 * mib> memory;
        ok(cuMemFree_v2(static_cast<Buffer*>(to_free)->address));
        return memory.data();
      },
      .release = [](void* /*context*/, void* /*pointer*/, std::size_t /*size*/, int /*device*/) {},
      .context = &first};
  snug_pool pool = 0;
  ok(snug_create_pool(heap(), &options, &pool));
  reset_busy_device_beside([&] {
    use_device(1);
    ok(snug_use_pool(heap(), pool, nullptr));
    allocate_tensor(kib, {.device = 1});
  });
  ok(snug_trim(heap(), 0, 0));
  EXPECT_EQ(live_bytes(), kib);
}

TEST_F(DuringARefusedReset, AFreeOfWhatTheResetHasFreedIsAnError) {
  reset_beside([&] { expect(cuda::error_invalid_value, cuMemFree_v2(first.address)); });
  EXPECT_EQ(live_bytes(), kib);
}

TEST(DuringAReset, WhatTheDriverHasGivenOutSinceGoesBackToIt) {
  setenv("SNUGALLOC_CONF", "strategy:segments", 1);
  start();
  const Buffer lost = served(allocate(32 * mib, {}));
  begin_graph(new_stream());
  after_each_reset([&] {
    const std::jthread other([&] {
      use_device(0);
      const Buffer fresh = allocate_plain(32 * mib);
      EXPECT_EQ(fresh.address, lost.address);
      ok(cuMemFree_v2(fresh.address));
    });
  });
  ok(cuDevicePrimaryCtxReset_v2(0));
  EXPECT_EQ(own_allocations(), 0);
  EXPECT_EQ(live_bytes(), 0);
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
