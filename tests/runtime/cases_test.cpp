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

TEST(Cases, ACacheThatGrowsWithEachTokenNeedsFewDriverCallsUnderALimit) {
  Rig rig({}, {.hard_limit = 11 * gib});
  for (int i = 0; i < 21; ++i) rig.allocate(112 * mib);
  const std::uint64_t loading = rig.allocator.stats().counts.driver_calls;
  std::vector<void*> cache(32);
  for (std::size_t length = 256; length < 756; ++length) {
    for (void*& buffer : cache) rig.free(std::exchange(buffer, rig.allocate(length * 64 * kib)));
  }
  EXPECT_LE(rig.allocator.stats().counts.driver_calls - loading, 3 * 500);
  const Stats stats = rig.allocator.stats();
  EXPECT_LE(stats.held.all.peak(), stats.live.all.peak() / 100 * 102);
}

TEST(Cases, MediumSurvivorsDoNotPinThePagesOfTheBuffersBetweenThem) {
  struct Job {
    std::size_t pairs, temporary, survivor, request, capacity;
  };
  for (const Job job : {Job{600, 12 * mib, 1100 * kib, 5000 * mib, 8 * gib},
                        Job{2000, 32 * mib, 1100 * kib, 40'000 * mib, 80 * gib},
                        Job{400, 11 * mib, 5 * mib, 5000 * mib, 8 * gib},
                        Job{300, (33 * mib) + 512, 21 * mib, 9000 * mib, 16 * gib}}) {
    Rig rig({.capacity = job.capacity});
    std::vector<void*> temporaries(job.pairs);
    for (void*& temporary : temporaries) {
      temporary = rig.allocate(job.temporary);
      rig.allocate(job.survivor);
    }
    for (void* temporary : temporaries) rig.free(temporary);
    EXPECT_NO_THROW(rig.allocate(job.request)) << job.temporary;
  }
}

// How long such a free takes is for `snug_bench_calls` to say.
TEST(Cases, AFreeAmongStrandedHolesCallsNoDriverAndALaterOneStillReleases) {
  for (const Settings& settings :
       {Settings{.release_threshold = 64 * mib}, Settings{.memory_limit = 64 * mib}}) {
    Rig rig({}, settings);
    const std::vector<void*> survivors = rig.checkerboard(2000, 2500 * kib);
    rig.streams.finish_all();
    rig.free(rig.allocate(4 * kib));
    const std::uint64_t calls = rig.allocator.stats().counts.driver_calls;
    for (int i = 0; i < 100; ++i) rig.free(rig.allocate(4 * kib));
    EXPECT_EQ(rig.allocator.stats().counts.driver_calls, calls);
    for (void* survivor : survivors) rig.free(survivor);
    EXPECT_LE(rig.held(), 64 * mib);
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
    record_stream(rig.allocator, buffer, busy);
    rig.launch(buffer, gib, busy);
    rig.free(buffer);
    EXPECT_EQ(rig.use(gib), buffer);
    EXPECT_EQ(rig.allocator.stats().counts.out_of_memory, 0);
  }
}

TEST(Cases, SettingAccessFailsHalfwayThroughGrowth) {
  Rig rig;
  rig.use(64 * mib);
  const sim::Outstanding before = rig.device.memory().outstanding();
  rig.machine->inject(sim::Call::set_access, 4);
  EXPECT_TRUE(fails(Cause::driver, "injected", [&] { rig.allocate(256 * mib); }));
  EXPECT_EQ(rig.device.memory().outstanding(), before);
  EXPECT_EQ(rig.held(), 64 * mib);
  rig.use(256 * mib);
  EXPECT_EQ(rig.held(), 320 * mib);
}

}  // namespace
}  // namespace snug
