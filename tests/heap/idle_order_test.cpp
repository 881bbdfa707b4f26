// A request on SNUG_STREAM_ANY needs memory that no queued work uses, but not the host's order.
#include <random>

#include "support/rig.hpp"

namespace snug {
namespace {

void* allocate_idle(Rig& rig, std::size_t size) {
  void* pointer = rig.allocator.allocate(size, any_stream());
  rig.device.claim_for_host(to_address(pointer), size);
  return pointer;
}

TEST(IdleOrder, JoinsIdleHolesInAnAliasAndReleasesNoPage) {
  Rig rig;
  rig.checkerboard(8, 64 * mib);
  rig.streams.finish_all();
  allocate_idle(rig, 256 * mib);
  EXPECT_EQ(rig.held(), 512 * mib);
  EXPECT_EQ(rig.allocator.stats().counts.loans, 1);
  EXPECT_EQ(rig.machine->calls(sim::Call::release_page), 0);
}

TEST(IdleOrder, LeavesBusyHolesAlone) {
  Rig rig;
  rig.checkerboard(8, 64 * mib);
  allocate_idle(rig, 256 * mib);
  allocate_idle(rig, 64 * mib);
  EXPECT_EQ(rig.held(), (512 + 256 + 64) * mib);
}

TEST(IdleOrder, TheFastPathAsksNoStream) {
  Rig rig;
  void* busy = rig.use(kib);
  record_stream(rig.allocator, busy, rig.attached_stream());
  rig.launch(allocate_idle(rig, kib), kib, nullptr);
  rig.free(busy, any_stream());
  const std::uint64_t before = rig.allocator.stats().counts.event_calls;
  EXPECT_NE(allocate_idle(rig, kib), busy);
  EXPECT_EQ(rig.allocator.stats().counts.event_calls, before);
}

TEST(IdleOrder, ALargeBlockThatStaysPendingIsNotAskedAboutAgainAndAgain) {
  Rig rig;
  StreamHandle busy = rig.streams.create_stream();
  rig.free(rig.use(kib, busy), busy);
  void* recorded = rig.use(64 * mib);
  record_stream(rig.allocator, recorded, busy);
  rig.free(recorded);
  allocate_idle(rig, kib);
  const std::uint64_t before = rig.allocator.stats().counts.event_calls;
  for (int i = 0; i < 100; ++i) allocate_idle(rig, kib);
  EXPECT_EQ(rig.allocator.stats().counts.event_calls, before);
}

TEST(IdleOrder, AnAddressThatHasComeFreeNeedsNoWait) {
  Rig rig;
  const PoolId pool = rig.new_pool({.pin = Pin::pages});
  void* buffer = rig.allocator.allocate(mib, any_stream(), 1, false, {pool});
  StreamHandle other = rig.streams.create_stream();
  rig.free(rig.use(kib, other), other);
  rig.free(buffer, rig.attached_stream());
  EXPECT_EQ(rig.allocator.allocate(mib, any_stream(), 1, false, {pool, to_address(buffer)}),
            buffer);
  EXPECT_EQ(rig.waits(), 0);
}

// An observer turns the fast path off.
TEST(IdleOrder, FinishedFreesComeBackAlikeOnBothPaths) {
  const auto addresses = [](StrategyName strategy, bool observed) {
    Rig rig({}, {.strategy = strategy});
    if (observed) HeapLock(rig.allocator)->observers.add({1, 1}, [](const HeapEvent&) {});
    std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
    std::vector<void*> live(40);
    std::vector<void*> all;
    for (int i = 0; i < 400; ++i) {
      void*& buffer = live[random() % live.size()];
      rig.free(buffer);
      all.push_back(buffer = allocate_idle(rig, (2 + (random() % 60)) * mib));
      EXPECT_LT(rig.allocator.stats().pending(), 8 * mib);
    }
    return all;
  };
  for (const StrategyName strategy : strategies) {
    EXPECT_EQ(addresses(strategy, false), addresses(strategy, true));
  }
}

TEST(IdleOrder, ADeviceBufferThatIsFreedFromTheHostStillWaitsForTheDevice) {
  Rig rig;
  void* buffer = rig.allocator.allocate(4 * mib, any_stream());
  rig.launch(buffer, 4 * mib, rig.streams.create_stream());
  rig.runtime->free_unused(buffer, Kind::device);
  EXPECT_NE(rig.allocate(4 * mib), buffer);
}

}  // namespace
}  // namespace snug
