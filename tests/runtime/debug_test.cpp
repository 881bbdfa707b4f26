// The `debug` setting on `sim`. api/debug_test.cpp has it on the host, and gpu/ on a GPU.
#include "placement/quarantine/quarantine.hpp"
#include "support/rig.hpp"

namespace snug {
namespace {

Settings debugging(StrategyName strategy = StrategyName::paged) {
  return {.strategy = strategy, .debug = true};
}

std::byte& byte_of(Rig& rig, void* buffer, std::size_t offset) {
  return rig.machine->byte_at(to_address(buffer) + offset);
}

bool is_mapped(Rig& rig, Address address) {
  bool mapped = false;
  describe(*HeapLock(rig.allocator), [&](const HeapEvent& event) {
    mapped = mapped || (event.change == Change::mapped && event.span.overlaps({address, 1}));
  });
  return mapped;
}

TEST(Debug, EachBufferEndsAtAnUnmappedGuard) {
  Rig rig({}, debugging());
  std::vector<Span> buffers;
  for (const std::size_t size : {min_alignment, 100 * kib, 2 * mib, 9 * mib}) {
    buffers.push_back({to_address(rig.use(size)), size});
  }
  for (const Span& buffer : buffers) {
    EXPECT_TRUE(is_mapped(rig, buffer.end() - 1));
    EXPECT_FALSE(is_mapped(rig, buffer.end()));
    EXPECT_FALSE(is_mapped(rig, buffer.end() + (2 * mib) - 1));
  }
  for (const Span& buffer : buffers) rig.free(to_pointer(buffer.address));
}

TEST(Debug, AFreedBufferIsPoisonedOnceIdleAndItsAddressIsNotReused) {
  for (const StrategyName strategy : strategies) {
    Rig rig({}, debugging(strategy));
    void* buffer = rig.use(1000);
    byte_of(rig, buffer, 999) = std::byte{1};
    rig.free(buffer);
    EXPECT_EQ(byte_of(rig, buffer, 999), std::byte{0xff});
    for (int i = 0; i < 50; ++i) {
      void* next = rig.use(1000);
      EXPECT_NE(next, buffer);
      rig.free(next);
    }
  }
}

TEST(Debug, TheQuarantineIsBoundedAndGivesWayWhenMemoryIsShort) {
  Rig rig({.capacity = gib}, debugging());
  for (int i = 0; i < 200; ++i) rig.free(rig.use(1000));
  EXPECT_EQ(rig.held(), Quarantine::most_bytes);
  rig.free(rig.use(gib));
}

TEST(Debug, ALargeBufferIsUnmappedAtItsFree) {
  Rig rig({}, debugging());
  void* buffer = rig.use(5 * mib);
  rig.free(buffer);
  void* next = rig.use(5 * mib);
  EXPECT_FALSE(is_mapped(rig, to_address(buffer)));
  rig.free(next);
}

TEST(Debug, AGraphMayWriteWhatItHasFreed) {
  Rig rig({}, debugging());
  StreamHandle stream = rig.attached_stream();
  const PoolId pool = rig.new_pool();
  void* scratch = nullptr;
  rig.capture(pool, {stream},
              [&] { rig.free(scratch = rig.allocator.allocate(1000, stream), stream); });
  rig.launch(scratch, 1000, stream);
  byte_of(rig, scratch, 0) = std::byte{1};
  rig.runtime->graphs.release_pool(pool);
  trim(rig.allocator, 0);
  EXPECT_EQ(rig.held(), 0);
}

TEST(Debug, TheContentsOfASleepingPoolAreNoLeak) {
  testing::internal::CaptureStderr();
  {
    Rig rig({}, debugging());
    void* buffer = rig.use_in(rig.new_pool({.tag = "model"}), 1000);
    rig.runtime->sleeping.sleep("model", true);
    rig.free(buffer);
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Debug, WhatIsFreedInSleepDoesNotWake) {
  for (const bool with_cache : {false, true}) {
    Rig rig({.capacity = 32 * mib}, debugging());
    const PoolId pool = rig.new_pool({.tag = "model"});
    void* kept = rig.use_in(pool, mib);
    void* dropped = rig.use_in(pool, 20 * mib);
    rig.stamp(kept, mib, 1);
    rig.runtime->sleeping.sleep("model", true, {.cache = with_cache});
    rig.free(dropped);
    void* other = rig.use(20 * mib);
    rig.runtime->sleeping.wake("model");
    EXPECT_EQ(rig.held(), 22 * mib);
    EXPECT_TRUE(rig.stamped(kept, mib, 1));
    rig.free(kept);
    rig.free(other);
  }
}

TEST(Debug, TheQuarantineIsNoCacheToKeepThroughASleep) {
  Rig rig({}, debugging());
  const PoolId pool = rig.new_pool({.tag = "model"});
  void* kept = rig.use_in(pool, mib);
  void* before = rig.use_in(pool, mib);
  void* during = rig.use_in(pool, mib);
  rig.free(before);
  rig.runtime->sleeping.sleep("model", true, {.cache = true});
  EXPECT_EQ(rig.runtime->sleeping.info("model").saved, 2 * mib);
  rig.free(during);
  rig.runtime->sleeping.wake("model");
  EXPECT_FALSE(is_mapped(rig, to_address(before)));
  EXPECT_FALSE(is_mapped(rig, to_address(during)));
  rig.free(kept);
}

TEST(Debug, AWriteAfterTheFreeIsFoundBeforeSleepLosesIt) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto write_late = [] {
    Rig rig({}, debugging());
    void* buffer = rig.use_in(rig.new_pool({.tag = "model"}), 1000);
    rig.free(buffer);
    byte_of(rig, buffer, 0) = std::byte{0};
    rig.runtime->sleeping.sleep("model", true);
  };
  EXPECT_DEATH(write_late(), "use after free");
}

TEST(Debug, ASleepThatIsRefusedLeavesThePaddingWatched) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto overrun = [] {
    Rig rig({}, debugging());
    void* buffer = rig.use_in(rig.new_pool({.tag = "model"}), 1000);
    rig.capture(rig.new_pool(), {rig.attached_stream()},
                [&] { EXPECT_THROW(rig.runtime->sleeping.sleep("model", true), Failure); });
    byte_of(rig, buffer, 1000) = std::byte{0};
    rig.free(buffer);
  };
  EXPECT_DEATH(overrun(), "overrun");
}

// Each plants its bug and then does what finds it.
class DebugDeath : public testing::TestWithParam<StrategyName> {
 protected:
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

TEST_P(DebugDeath, AnOverrunByOneByteIsFoundAtTheFree) {
  const auto overrun = [] {
    Rig rig({}, debugging(GetParam()));
    void* buffer = rig.use_in(rig.new_pool({.tag = "weights", .strategy = GetParam()}), 1000);
    byte_of(rig, buffer, 1000) = std::byte{0};
    rig.free(buffer);
  };
  EXPECT_DEATH(overrun(),
               "overrun on sim device 0: something wrote at offset 1000 of the buffer of 1000 "
               "bytes at 0x[0-9a-f]+, with the tag 'weights'");
}

TEST_P(DebugDeath, AWriteAfterTheFreeIsFoundWhenTheMemoryGoesBack) {
  const auto write_late = [] {
    Rig rig({}, debugging(GetParam()));
    void* buffer = rig.use(5000);
    rig.free(buffer);
    byte_of(rig, buffer, 17) = std::byte{0};
    trim(rig.allocator, 0);
  };
  EXPECT_DEATH(write_late(), "use after free on sim device 0: something wrote at offset 17 of");
}

INSTANTIATE_TEST_SUITE_P(Strategies, DebugDeath, testing::ValuesIn(strategies),
                         [](const auto& each) { return name_of(each.param); });

}  // namespace
}  // namespace snug
