// Pools that get their memory from the program's own functions.
#include "features/copies/pointers.hpp"
#include "heap/walks.hpp"
#include "support/rig.hpp"

namespace snug {
namespace {

// Outlives the allocator, which gives the segments back as it ends.
struct Taken {
  std::size_t taken = 0;
};

struct SourceRig : Taken, Rig {
  PoolId registered_pool(StrategyName strategy) {
    const auto take = [this](std::size_t size, int) {
      taken += size;
      return to_pointer(device.memory().allocate(size));
    };
    const auto give = [this](void* pointer, std::size_t size, int) {
      taken -= size;
      device.memory().release(to_address(pointer), size);
    };
    return new_pool({.strategy = strategy, .pin = Pin::pages, .source = {take, give}});
  }
};

TEST(OwnSource, Case24ShrinkingRequestsReuseOneSegmentThatIsNeverSplit) {
  SourceRig rig;
  const PoolId pool = rig.registered_pool(StrategyName::buffers);
  for (std::size_t i = 0; i < 100; ++i) rig.free(rig.use_in(pool, (17 * mib) - (i * 16 * kib)));
  EXPECT_EQ(rig.taken, 18 * mib);
  rig.use_in(pool, 2 * mib);
  rig.use_in(pool, 2 * mib);
  EXPECT_EQ(rig.taken, 38 * mib);
}

TEST(OwnSource, Case24TiesAndListsGoByTheOrderOfCreation) {
  SourceRig rig;
  const PoolId pool = rig.registered_pool(StrategyName::segments);
  std::vector<void*> made(5);
  for (void*& buffer : made) buffer = rig.use_in(pool, 12 * mib);
  ASSERT_GT(made[0], made[1]);
  for (const std::size_t i : {3U, 0U, 4U, 2U}) rig.free(made[i]);
  EXPECT_EQ(rig.use_in(pool, 12 * mib), made[0]);
  EXPECT_EQ(rig.use_in(pool, 12 * mib), made[2]);
  std::vector<void*> listed;
  describe(*HeapLock(rig.allocator), [&](const HeapEvent& event) {
    if (event.change == Change::segment_added) listed.push_back(to_pointer(event.span.address));
  });
  EXPECT_EQ(listed, made);
}

TEST(OwnSource, ABlockThatAnotherStreamUsedComesBackBeforeTheRequestFails) {
  SourceRig rig;
  const PoolId pool = rig.registered_pool(StrategyName::segments);
  set_hard_limit(rig.allocator, 12 * mib);
  StreamHandle other = rig.streams.create_stream();
  for (int i = 0; i < 3; ++i) {
    void* buffer = rig.use_in(pool, 12 * mib);
    rig.launch(buffer, 12 * mib, other);
    record_stream(rig.allocator, buffer, other);
    rig.free(buffer);
  }
  EXPECT_EQ(rig.machine->stalls(), 0);
  rig.runtime->graphs.release_pool(pool);
  trim_pool(rig.allocator, pool);
  EXPECT_EQ(rig.taken, 0);
}

TEST(OwnSource, Case23TrimmingOnePoolLeavesTheRestAndWaitsOnlyIfItHasMemory) {
  SourceRig rig;
  rig.free(rig.use(64 * mib));
  const PoolId unused = rig.new_pool();
  rig.runtime->graphs.release_pool(unused);
  trim_pool(rig.allocator, unused);
  EXPECT_EQ(rig.machine->stalls(), 0);

  const PoolId pool = rig.registered_pool(StrategyName::segments);
  rig.free(rig.use_in(pool, 12 * mib));
  trim_pool(rig.allocator, pool);
  EXPECT_EQ(rig.taken, 12 * mib);
  rig.runtime->graphs.release_pool(pool);
  trim_pool(rig.allocator, pool);
  EXPECT_EQ(rig.taken, 0);
  EXPECT_EQ(rig.held(), 64 * mib);
}

TEST(OwnSource, AnotherDevicesWorkIsWaitedForOnAnOldDriverToo) {
  Rig rig({.devices = 2, .device_events = false});
  const PoolId pool = rig.new_pool({.strategy = StrategyName::segments, .pin = Pin::pages});
  ASSERT_TRUE(enable_peer_access(*rig.runtime, 1, 0));
  StreamHandle theirs = rig.machine->device(1).streams().create_stream();
  for (int i = 0; i < 20; ++i) {
    void* buffer = rig.use_in(pool, 12 * mib);
    rig.machine->device(1).launch(theirs, to_address(buffer), 12 * mib);
    record_stream(rig.allocator, buffer, theirs);
    rig.free(buffer);
  }
  EXPECT_LT(rig.held(), 20 * (12 * mib));
}

}  // namespace
}  // namespace snug
