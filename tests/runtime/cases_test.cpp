// Failures that users of other allocators report.
#include "support/rig.hpp"

namespace snug {
namespace {

TEST(Cases, LongLivedSmallBlocksDoNotPinAHugeFreedOne) {
  Rig rig({.capacity = 16 * gib});
  rig.free(rig.use(11 * gib));
  for (int i = 0; i < 10; ++i) rig.use(16 * mib);
  rig.use(11 * gib);
  EXPECT_EQ(rig.held(), (11 * gib) + (160 * mib));
}

TEST(Cases, HugeRequestFitsInACheckerboardOfHoles) {
  for (const sim::Options& machine :
       {sim::Options{.capacity = 80 * gib}, without_aliases({.capacity = 80 * gib})}) {
    for (const std::size_t size : {64 * mib, 20 * mib}) {
      Rig rig(machine);
      rig.checkerboard(80 * gib / size, size);
      const std::size_t held = rig.held();
      rig.use(36 * gib);
      EXPECT_LE(rig.allocator.stats().held.all.peak(), held);
    }
  }
}

TEST(Cases, ShortLivedStreamsShareOneBuffersWorthOfMemory) {
  Rig rig;
  for (int i = 0; i < 30; ++i) {
    StreamHandle stream = rig.streams.create_stream();
    rig.free(rig.use(2 * gib, stream), stream);
    rig.streams.finish(stream);
    rig.streams.destroy_stream(stream);
  }
  EXPECT_EQ(rig.allocator.stats().held.all.peak(), 2 * gib);
}

TEST(Cases, FullDeviceWaitsForABlockRecordedOnABusyStream) {
  for (const bool attached : {false, true}) {
    Rig rig({.capacity = 16 * gib});
    StreamHandle busy = attached ? rig.attached_stream() : rig.streams.create_stream();
    void* buffer = rig.use(gib);
    rig.use(15 * gib);
    rig.allocator.record_stream(buffer, busy);
    rig.launch(buffer, gib, busy);
    rig.free(buffer);
    EXPECT_EQ(rig.use(gib), buffer);
    EXPECT_EQ(rig.allocator.counts().out_of_memory, 0);
  }
}

TEST(Cases, SettingAccessFailsHalfwayThroughGrowth) {
  Rig rig;
  rig.use(64 * mib);
  const sim::Outstanding before = rig.device.memory().outstanding();
  rig.machine->inject(sim::Call::set_access, 32);
  EXPECT_TRUE(fails(Cause::driver, "injected", [&] { rig.allocate(256 * mib); }));
  EXPECT_EQ(rig.device.memory().outstanding(), before);
  EXPECT_EQ(rig.held(), 64 * mib);
  rig.use(256 * mib);
  EXPECT_EQ(rig.held(), 320 * mib);
}

}  // namespace
}  // namespace snug
