// The host touches pinned and managed memory at once, so the order of a stream does not protect it.
#include "support/rig.hpp"

namespace snug {
namespace {

TEST(HostOrder, ABufferIsNotHandedBackWhileItsOwnStreamStillReadsIt) {
  for (const Kind kind : {Kind::pinned, Kind::managed}) {
    Rig rig({}, {}, kind);
    void* staged = rig.allocate_for_host(12 * mib);
    rig.launch(staged, 12 * mib, nullptr);
    rig.free(staged);
    void* next = rig.allocate_for_host(12 * mib);
    EXPECT_NE(next, staged);
    // Work that was queued after the free does not hold the buffer up.
    rig.launch(next, 12 * mib, nullptr);
    rig.streams.finish(nullptr, 1);
    EXPECT_EQ(rig.allocate_for_host(12 * mib), staged);
    EXPECT_EQ(rig.waits(), 0);
  }
}

TEST(HostOrder, StreamOrderedBuffersAreReusedAtOnceButNotForTheHost) {
  Rig rig({}, {}, Kind::managed);
  void* buffer = rig.use(mib);
  rig.free(buffer);
  EXPECT_NE(rig.allocate_for_host(mib), buffer);
  EXPECT_EQ(rig.use(mib), buffer);
}

TEST(HostOrder, PinnedSegmentsServeEveryStream) {
  Rig rig({}, {}, Kind::pinned);
  for (int i = 0; i < 30; ++i) {
    StreamHandle stream = rig.streams.create_stream();
    rig.free(rig.allocate_for_host(64 * mib, stream), stream);
    rig.streams.destroy_stream(stream);
  }
  EXPECT_EQ(rig.allocator.stats().held.all.peak(), 64 * mib);
}

TEST(HostOrder, OutgrownPinnedSegmentsDoNotPileUp) {
  Rig rig({}, {}, Kind::pinned);
  for (std::size_t size = 100 * mib; size <= 200 * mib; size += 4 * mib)
    rig.free(rig.allocate_for_host(size));
  EXPECT_LE(rig.allocator.stats().held.all.peak(), 440 * mib);
}

TEST(HostOrder, ADeferredFreeSurvivesAFailedEvent) {
  Rig rig({}, {}, Kind::pinned);
  void* buffer = rig.allocate_for_host(mib);
  rig.machine->inject(sim::Call::record, 0);
  testing::internal::CaptureStderr();
  rig.allocator.free_in_background(buffer);
  EXPECT_NE(testing::internal::GetCapturedStderr().find("injected"), std::string::npos);
  EXPECT_EQ(rig.allocator.stats().live.all.current(), 0);
}

TEST(HostOrder, ThePinnedLimitWaitsAndThenNamesItself) {
  Rig rig({}, {.hard_limit = mib, .pinned_limit = 16 * mib}, Kind::pinned);
  void* buffer = rig.allocate_for_host(12 * mib);
  rig.launch(buffer, mib, nullptr);
  rig.free(buffer);
  EXPECT_EQ(rig.allocate_for_host(12 * mib), buffer);
  EXPECT_TRUE(
      fails(Cause::out_of_memory, "Raise pinned_limit", [&] { rig.allocate_for_host(12 * mib); }));
}

}  // namespace
}  // namespace snug
