// What other threads do while the driver decides on a reset.
#include <atomic>
#include <future>
#include <thread>

#include "hooks/program.hpp"

namespace snug::stand_in {
namespace {

TEST(DuringAReset, AFreeDoesNotGiveTheDriverAWholeSegment) {
  setenv("SNUGALLOC_CONF", "strategy:segments", 1);
  start();
  const Buffer first = served(allocate(kib, {}));
  const Buffer neighbour = served(allocate(kib, {}));
  // The reset cannot wait for a device that captures, so it leaves the buffers live.
  const Stream capturing = new_stream();
  begin_graph(capturing);
  before_each_reset([&] {
    const std::jthread other([&] {
      use_device(0);
      ok(cuMemFree_v2(first.address));
    });
  });
  fail_call("cuDevicePrimaryCtxReset_v2", error_unknown);
  expect(error_unknown, cuDevicePrimaryCtxReset_v2(0));
  ok(cuStreamDestroy_v2(capturing.handle));
  EXPECT_EQ(calls_of("cuMemFree_v2"), 0);
  EXPECT_EQ(live_bytes(), kib);
  free_on({}, use(neighbour, {}));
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
