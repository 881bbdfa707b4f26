#include <thread>

#include "support/rig.hpp"

namespace snug {
namespace {

TEST(Pools, KeepTheirMemoryApart) {
  for (const StrategyName strategy : strategies) {
    Rig rig({}, {.strategy = strategy});
    const PoolId pool = rig.new_pool();
    void* pooled = rig.use_in(pool, 64 * mib);
    rig.free(pooled);
    EXPECT_NE(rig.use(64 * mib), pooled);
    EXPECT_NE(rig.use_in(rig.new_pool(), 64 * mib), pooled);
    EXPECT_EQ(rig.use_in(pool, 64 * mib), pooled);
    EXPECT_EQ(rig.allocator.stats().live.all.current(), 192 * mib);
  }
}

TEST(Cases, Case5APoolGrowsPastWhatItFreed) {
  for (const StrategyName strategy : strategies) {
    Rig rig({.capacity = 80 * gib}, {.strategy = strategy});
    const PoolId pool = rig.new_pool();
    rig.free(rig.use_in(pool, 60 * gib));
    rig.use_in(pool, 70 * gib);
    EXPECT_LE(rig.held(), 71 * gib);
  }
}

TEST(Cases, Case5WithAGraphPagesAreLentAndSegmentsStay) {
  for (const StrategyName strategy : {StrategyName::paged, StrategyName::segments}) {
    Rig rig({.capacity = 80 * gib}, {.strategy = strategy});
    StreamHandle stream = rig.attached_stream();
    const PoolId pool = rig.new_pool();
    void* first = nullptr;
    rig.capture(pool, {stream},
                [&] { rig.free(first = rig.allocator.allocate(60 * gib, stream), stream); });
    if (strategy == StrategyName::paged) {
      rig.use_in(pool, 70 * gib, stream);
    } else {
      EXPECT_TRUE(fails(Cause::out_of_memory, "Pools keep 60",
                        [&] { rig.use_in(pool, 70 * gib, stream); }));
    }
    rig.launch(first, 60 * gib, stream);
  }
}

TEST(Pools, ShareTheDeviceAndTheLimitWithTheRest) {
  for (const bool by_limit : {false, true}) {
    Rig rig({.capacity = by_limit ? 8 * gib : gib}, {.hard_limit = by_limit ? gib : unlimited});
    const PoolId pool = rig.new_pool();
    rig.free(rig.use(900 * mib));
    rig.free(rig.use_in(pool, 900 * mib));
    rig.use(900 * mib);
    EXPECT_LE(rig.allocator.stats().held.all.peak(), gib);
    EXPECT_TRUE(fails(Cause::out_of_memory, "live 900", [&] { rig.use_in(pool, 200 * mib); }));
  }
}

TEST(Pools, OneThatKeepsItsPagesSurvivesTrimsAndLimits) {
  Rig rig;
  const PoolId pool = rig.new_pool({.pin = Pin::pages});
  rig.free(rig.use_in(pool, 64 * mib));
  rig.free(rig.use(64 * mib));
  set_hard_limit(rig.allocator, 96 * mib);
  set_cache_limit(rig.allocator, 32 * mib);
  trim(rig.allocator, 0);
  EXPECT_EQ(rig.held(), 64 * mib);
  // What the pool keeps does not count against the cache of the rest.
  const std::uint64_t waits = rig.waits();
  rig.free(rig.use(16 * mib));
  EXPECT_EQ(rig.held(), 80 * mib);
  EXPECT_EQ(rig.waits(), waits);
  rig.runtime->graphs.release_pool(pool);
  trim(rig.allocator, 0);
  EXPECT_EQ(rig.outstanding(), sim::Outstanding());
}

TEST(Pools, LiveBuffersOutlastTheRelease) {
  Rig rig;
  const PoolId pool = rig.new_pool();
  void* kept = rig.use_in(pool, 8 * mib);
  rig.stamp(kept, 8 * mib, 1);
  rig.runtime->graphs.release_pool(pool);
  trim(rig.allocator, 0);
  EXPECT_TRUE(rig.stamped(kept, 8 * mib, 1));
  EXPECT_TRUE(fails(Cause::invalid_argument, "released", [&] { rig.use_in(pool, 1); }));
  EXPECT_TRUE(
      fails(Cause::invalid_argument, "no pool", [&] { rig.runtime->graphs.release_pool(pool); }));
  rig.free(kept);
  trim(rig.allocator, 0);
  EXPECT_EQ(rig.outstanding(), sim::Outstanding());
  EXPECT_TRUE(fails(Cause::invalid_argument, "released", [&] { rig.use_in(pool, 1); }));
}

TEST(Pools, AReleaseThatFailedCanBeRepeated) {
  Rig rig;
  const PoolId pool = rig.new_pool({.pin = Pin::pages});
  rig.free(rig.use_in(pool, 64 * mib));
  rig.machine->inject(sim::Call::create_event, 0);
  EXPECT_TRUE(fails(Cause::driver, "injected", [&] { rig.runtime->graphs.release_pool(pool); }));
  rig.runtime->graphs.release_pool(pool);
  trim(rig.allocator, 0);
  EXPECT_EQ(rig.held(), 0);
}

TEST(Pools, AReleasedOneMakesWayBeforeTheHeapGrows) {
  Rig rig;
  const PoolId pool = rig.new_pool({.pin = Pin::pages});
  rig.free(rig.use_in(pool, gib));
  rig.runtime->graphs.release_pool(pool);
  rig.streams.finish_all();
  rig.use(gib);
  EXPECT_EQ(rig.allocator.stats().held.all.peak(), gib);
}

TEST(Pools, AThreadsPoolIsItsOwnAndOnlyForDeviceMemory) {
  Rig rig;
  const PoolId pool = rig.new_pool({.tag = "mine"});
  EXPECT_EQ(rig.runtime->pools().use(pool), no_pool);
  rig.use(4 * mib);
  rig.runtime->heaps.at(0, Kind::pinned).allocate(mib, nullptr);
  std::thread([&] { rig.use(8 * mib); }).join();
  EXPECT_EQ(rig.runtime->pools().use(no_pool), pool);
  rig.use(16 * mib);
  EXPECT_EQ(rig.runtime->sleeping.info("mine").live, 4 * mib);
  EXPECT_TRUE(fails(Cause::invalid_argument, "device memory only", [&] {
    rig.runtime->heaps.at(0, Kind::pinned).allocate(1, nullptr, 1, true, {pool});
  }));
}

TEST(Pools, MayTakeTheirMemoryFromTheUser) {
  Rig rig;
  std::size_t given = 0;
  const Source source{[&](std::size_t size, int /*device*/) -> void* {
                        if (given + size > 64 * mib) return nullptr;
                        given += size;
                        return to_pointer(rig.device.memory().allocate(size));
                      },
                      [&](void* pointer, std::size_t size, int /*device*/) {
                        given -= size;
                        rig.device.memory().release(to_address(pointer), size);
                      }};
  const PoolId pool = rig.new_pool({.source = source});
  void* buffer = rig.use_in(pool, 48 * mib);
  EXPECT_EQ(given, 48 * mib);
  EXPECT_TRUE(fails(Cause::out_of_memory, "gave null", [&] { rig.use_in(pool, 48 * mib); }));
  rig.runtime->free(buffer, nullptr);
  rig.runtime->graphs.release_pool(pool);
  trim(rig.allocator, 0);
  EXPECT_EQ(given, 0);
}

TEST(Pools, BringBuffersBackAtTheirAddresses) {
  for (const StrategyName strategy : strategies) {
    Rig rig({}, {.strategy = strategy});
    const PoolId pool = rig.new_pool({.pin = Pin::pages});
    std::vector<std::pair<void*, std::size_t>> buffers;
    std::vector<void*> holes;
    for (int i = 0; i < 4; ++i) {
      holes.push_back(rig.use_in(pool, 64 * mib));
      buffers.emplace_back(rig.use_in(pool, 12 * mib), 12 * mib);
      buffers.emplace_back(rig.use_in(pool, 1000), 1000);
    }
    for (void* hole : holes) rig.free(hole);
    buffers.emplace_back(rig.use_in(pool, 200 * mib), 200 * mib);
    EXPECT_EQ(rig.allocator.stats().counts.loans, strategy == StrategyName::paged ? 1 : 0);
    const auto bring_back = [&](const std::pair<void*, std::size_t>& buffer) {
      return rig.allocator.allocate(buffer.second, nullptr, 1, false,
                                    {pool, to_address(buffer.first)});
    };
    for (const auto& buffer : buffers) {
      EXPECT_TRUE(
          fails(Cause::invalid_argument, "not have them free", [&] { bring_back(buffer); }));
      rig.stamp(buffer.first, buffer.second, 7);
    }
    StreamHandle other = rig.attached_stream();
    for (const auto& [pointer, size] : buffers) {
      rig.launch(pointer, size, other);
      record_stream(rig.allocator, pointer, other);
      rig.free(pointer);
    }
    trim(rig.allocator, 0);
    for (const auto& buffer : buffers) {
      ASSERT_EQ(bring_back(buffer), buffer.first);
      rig.device.claim(nullptr, to_address(buffer.first), buffer.second);
      EXPECT_TRUE(rig.stamped(buffer.first, buffer.second, 7));
    }
  }
}

}  // namespace
}  // namespace snug
