// Drivers that have no event over a whole device.
#include "support/rig.hpp"

namespace snug {
namespace {

TEST(OldDriver, Case19GrowthDoesNotBlockAndFinishedFreesStillChangeHands) {
  Rig rig({.device_events = false});
  const std::array streams{rig.attached_stream(), rig.attached_stream()};
  for (std::size_t turn = 0; turn < 40; ++turn) {
    rig.runtime->free_device_synced(rig.use((100 + turn) * mib, streams.at(turn % 2)));
    if (turn % 2 == 1) rig.streams.finish_all();
  }
  EXPECT_EQ(rig.machine->stalls(), 0);
  EXPECT_LE(rig.held(), 500 * mib);
}

TEST(OldDriver, AStreamWithoutAnIdDoesNotBlockAfterAFreeAsAllocated) {
  Rig rig({.stream_ids = false, .device_events = false}, with_segments);
  StreamHandle stream = rig.streams.create_stream();
  rig.use(mib);
  rig.runtime->free_device_synced(rig.use(mib, stream));
  for (int round = 0; round < 6; ++round) rig.free(rig.use(mib, stream), stream);
  EXPECT_EQ(rig.machine->stalls(), 0);
}

TEST(OldDriver, ACaptureCanHaveWhatWasFreedBeforeIt) {
  Rig rig({.device_events = false}, {.hard_limit = 200 * mib});
  rig.runtime->free_device_synced(rig.use(20 * mib));
  HeapLock(rig.allocator)->order.fence_device_synced(0);
  rig.runtime->free_device_synced(rig.use(180 * mib));
  StreamHandle stream = rig.attached_stream();
  rig.capture(rig.new_pool(), {stream},
              [&] { EXPECT_NO_THROW(rig.allocator.allocate(150 * mib, stream)); });
}

TEST(OldDriver, SoCanOneAfterAFreeOnAStreamWithoutAnId) {
  Rig rig({.stream_ids = false, .device_events = false}, {.hard_limit = 200 * mib});
  rig.runtime->free_device_synced(rig.use(180 * mib, rig.streams.create_stream()));
  StreamHandle stream = rig.attached_stream();
  rig.capture(rig.new_pool(), {stream},
              [&] { EXPECT_NO_THROW(rig.allocator.allocate(150 * mib, stream)); });
}

}  // namespace
}  // namespace snug
