// The limits that all strategies share.
#include "support/rig.hpp"

namespace snug {
namespace {

class SharedLimits : public testing::TestWithParam<StrategyName>, protected Rig {
 protected:
  SharedLimits() : Rig({.capacity = 10 * gib, .wirable = 128 * mib}, {.strategy = GetParam()}) {}

  // Leaves `count` free pieces of 64 MiB.
  void cache(std::size_t count) {
    std::vector<void*> pieces(count);
    for (void*& piece : pieces) piece = use(64 * mib);
    for (void* piece : pieces) free(piece);
  }
};

TEST_P(SharedLimits, TheMemoryLimitIsSoftAndKeepsNoCacheBeyondIt) {
  cache(8);
  set_memory_limit(allocator, 256 * mib);
  EXPECT_EQ(held(), 256 * mib);
  void* large = allocate(512 * mib);
  EXPECT_EQ(held(), 512 * mib);
  free(large);
  EXPECT_LE(held(), 256 * mib);
  EXPECT_EQ(set_memory_limit(allocator, unlimited), 256 * mib);
}

TEST_P(SharedLimits, TheCacheLimitHoldsAfterEveryFreeAndZeroTurnsTheCacheOff) {
  cache(8);
  EXPECT_EQ(set_cache_limit(allocator, 128 * mib), unlimited);
  EXPECT_EQ(held(), 128 * mib);
  cache(8);
  EXPECT_EQ(held(), 128 * mib);
  EXPECT_EQ(set_cache_limit(allocator, 0), 128 * mib);
  free(use(100));
  EXPECT_EQ(held(), 0);
}

TEST_P(SharedLimits, TheHardLimitCostsOnlyAsMuchCacheAsItMust) {
  set_hard_limit(allocator, 512 * mib);
  cache(8);
  use(100 * mib);
  EXPECT_GE(allocator.stats().cached(), 384 * mib);
  const std::size_t before = held();
  EXPECT_TRUE(fails(Cause::out_of_memory, "Raise hard_limit", [&] { allocate(500 * mib); }));
  EXPECT_EQ(held(), before);
  EXPECT_EQ(allocator.stats().held.all.peak(), 512 * mib);
}

TEST_P(SharedLimits, APressureHookIsTheLastResort) {
  void* garbage = use(6 * gib);
  runtime->hooks().add([&](int, std::size_t) { free(garbage); });
  use(7 * gib);
  EXPECT_EQ(allocator.stats().live.all.current(), 7 * gib);
}

TEST_P(SharedLimits, WiringStopsAtTheLimitOrWhereTheSystemRefuses) {
  HeapLock(allocator).memory().set_wired_limit(64 * mib);
  cache(4);
  EXPECT_EQ(HeapLock(allocator).memory().wired(), 64 * mib);
  EXPECT_EQ(HeapLock(allocator).memory().set_wired_limit(gib), 64 * mib);
  EXPECT_EQ(HeapLock(allocator).memory().wired(), 128 * mib);
  HeapLock(allocator).memory().set_wired_limit(64 * mib);
  EXPECT_EQ(HeapLock(allocator).memory().wired(), 64 * mib);
  trim(allocator, 0);
  EXPECT_EQ(HeapLock(allocator).memory().wired(), 0);
}

TEST_P(SharedLimits, MemoryIsReclaimedAPeriodAfterItsLastUseAndOnceItsFreeHasPassed) {
  using std::chrono::minutes;
  const auto look_at = [&](int minute) {
    reclaim_unused(allocator, std::chrono::steady_clock::time_point(minutes(minute)), minutes(5));
    return held();
  };
  cache(1);
  EXPECT_EQ(look_at(10), 64 * mib);
  cache(1);
  EXPECT_EQ(look_at(16), 64 * mib);
  EXPECT_EQ(look_at(20), 64 * mib);
  // Due, but still busy.
  EXPECT_EQ(look_at(21), 64 * mib);
  streams.finish_all();
  EXPECT_EQ(look_at(22), 0);
  EXPECT_EQ(waits(), 0);
}

TEST_P(SharedLimits, ReclaimAndTheCacheLimitReachFreesThatHadNoHandle) {
  StreamHandle stream = streams.create_stream();
  allocator.free_in_background(use(64 * mib, stream));
  streams.finish_all();
  for (const int hour : {1, 2}) {
    reclaim_unused(allocator, std::chrono::steady_clock::time_point(std::chrono::hours(hour)),
                   std::chrono::minutes(5));
  }
  EXPECT_EQ(held(), 0);
  set_cache_limit(allocator, 0);
  allocator.free_in_background(use(64 * mib, stream));
  EXPECT_EQ(held(), 0);
}

INSTANTIATE_TEST_SUITE_P(Strategies, SharedLimits, testing::ValuesIn(strategies),
                         [](const auto& each) { return name_of(each.param); });

TEST(Percentages, AreOfEachHeapsOwnTotal) {
  Rig rig({.capacity = 10 * gib}, parse_settings("hard_limit:50%,cache_limit:10%"));
  EXPECT_EQ(rig.allocator.limits().hard, 5 * gib);
  EXPECT_EQ(HeapLock(rig.allocator).cache_limits().cache, gib);
  EXPECT_EQ(rig.allocator.limits().soft, unlimited);
}

}  // namespace
}  // namespace snug
