#include "support/rig.hpp"

namespace snug {
namespace {

TEST(Buffers, AreTheDefaultForManagedMemoryWithALimitOfFourFifths) {
  Rig rig({.capacity = 10 * gib}, {}, Kind::managed);
  EXPECT_EQ(rig.allocator.strategy().name, StrategyName::buffers);
  EXPECT_EQ(rig.allocator.limits().soft, 8 * gib);
  rig.allocate(1);
  rig.allocate(1);
  EXPECT_EQ(rig.machine->calls(sim::Call::allocate), 2);
}

TEST(Buffers, AreReusedOnlyIfUnderTwiceTheSizeAndUnderTwoPagesMore) {
  const auto reused = [](std::size_t cached, std::size_t size) {
    Rig rig({}, with_buffers);
    void* buffer = rig.use(cached);
    rig.free(buffer);
    return rig.use(size) == buffer;
  };
  EXPECT_TRUE(reused(1, 512));
  EXPECT_FALSE(reused(4096, 4097));
  EXPECT_TRUE(reused(3584, 2048));
  EXPECT_FALSE(reused(4096, 2048));
  EXPECT_TRUE(reused((4 * mib) + (8 * kib) - 512, 4 * mib));
  EXPECT_FALSE(reused((4 * mib) + (8 * kib), 4 * mib));
}

TEST(Buffers, TheSmallestThatFitsIsTakenAndTheCountsDoNotDrift) {
  Rig rig({}, with_buffers);
  const std::vector<void*> all{rig.allocate(26 * kib), rig.allocate(22 * kib),
                               rig.allocate(19 * kib)};
  for (void* each : all) rig.free(each);
  EXPECT_EQ(rig.allocate(20 * kib), all[1]);
  EXPECT_EQ(locate(*rig.runtime, to_address(all[1])).capacity, 22 * kib);
  rig.free(all[1]);
  const Stats stats = rig.allocator.stats();
  EXPECT_EQ(stats.live.all.current() + stats.active.all.current(), 0);
  EXPECT_EQ(stats.cached(), 67 * kib);
}

TEST(Buffers, PassToAnotherStreamOnlyOnceIdle) {
  Rig rig({}, with_buffers);
  StreamHandle other = rig.streams.create_stream();
  void* buffer = rig.use(mib);
  rig.free(buffer);
  EXPECT_NE(rig.use(mib, other), buffer);
  rig.streams.finish(nullptr);
  EXPECT_EQ(rig.use(mib, other), buffer);
}

TEST(Buffers, NearingTheLimitEvictsTheLeastRecentlyUsed) {
  Rig rig({}, {.strategy = StrategyName::buffers, .memory_limit = 100 * mib});
  const std::vector<void*> all{rig.allocate(30 * mib), rig.allocate(31 * mib),
                               rig.allocate(32 * mib)};
  for (const std::size_t i : {1U, 2U, 0U}) rig.free(all[i]);
  rig.allocate(20 * mib);
  EXPECT_EQ(rig.held(), (30 + 32 + 20) * mib);
}

TEST(Buffers, RunningOutIsAnErrorThatCountsNothingAndKeepsTheCache) {
  Rig rig({.capacity = gib}, with_buffers);
  rig.allocate(600 * mib);
  rig.free(rig.allocate(100 * mib));
  EXPECT_TRUE(
      fails(Cause::out_of_memory, "requested 500.00 MiB", [&] { rig.allocate(500 * mib); }));
  EXPECT_EQ(rig.allocator.stats().live.all.current(), 600 * mib);
  EXPECT_EQ(rig.allocator.stats().cached(), 100 * mib);
}

TEST(Buffers, ADriverErrorIsNotTakenForRunningOut) {
  Rig rig({}, with_buffers);
  rig.free(rig.allocate(mib));
  rig.machine->inject(sim::Call::allocate, 0);
  EXPECT_TRUE(fails(Cause::driver, "injected", [&] { rig.allocate(2 * mib); }));
  EXPECT_EQ(rig.held(), mib);
  EXPECT_EQ(rig.allocator.stats().counts.out_of_memory, 0);
}

TEST(Buffers, AreAlignedEvenIfTheDriversAreNot) {
  Rig rig({.misalignment = 256}, with_buffers);
  EXPECT_EQ(to_address(rig.use(1000)) % 512, 0);
  EXPECT_EQ(rig.held(), 1024 + 512);
}

}  // namespace
}  // namespace snug
