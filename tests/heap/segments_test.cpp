#include "support/rig.hpp"

namespace snug {
namespace {

TEST(Segments, AreSizedByTheRequest) {
  for (const auto& [size, segment] :
       std::vector<std::pair<std::size_t, std::size_t>>{{1, 2 * mib},
                                                        {mib, 2 * mib},
                                                        {mib + 1, 20 * mib},
                                                        {(10 * mib) - 512, 20 * mib},
                                                        {10 * mib, 10 * mib},
                                                        {(10 * mib) + 1, 12 * mib}}) {
    Rig rig({}, with_segments);
    rig.allocate(size);
    EXPECT_EQ(rig.allocator.stats().held.by_zone[zone_of(size)].current(), segment) << size;
  }
}

TEST(Segments, ExactlyOneMebibyteIsSmallThroughout) {
  Rig rig({}, with_segments);
  rig.free(rig.allocate(2 * mib));
  const Address first = to_address(rig.allocate(mib));
  EXPECT_EQ(to_address(rig.allocate(1)), first + mib);
  EXPECT_EQ(rig.allocator.stats().active.by_zone[Zone::small].current(), mib + 512);
}

TEST(Segments, ALargeBlockIsSplitOnlyIfMoreThanAMebibyteRemains) {
  for (const auto& [size, allocated] : std::vector<std::pair<std::size_t, std::size_t>>{
           {11 * mib, 12 * mib}, {(11 * mib) - 512, (11 * mib) - 512}}) {
    Rig rig({}, with_segments);
    rig.allocate(size);
    EXPECT_EQ(rig.allocator.stats().allocated.all.current(), allocated);
    EXPECT_EQ(rig.allocator.stats().live.all.current(), size);
  }
}

TEST(Segments, TakeTheBestFitAndTheLowestAddressOnATie) {
  Rig rig({}, with_segments);
  const std::vector<void*> all{rig.allocate(30 * mib), rig.allocate(14 * mib),
                               rig.allocate(14 * mib), rig.allocate(40 * mib)};
  for (void* each : all) rig.free(each);
  EXPECT_EQ(rig.allocate(12 * mib), std::min(all[1], all[2]));
  EXPECT_EQ(rig.allocate(15 * mib), all[0]);
}

TEST(Segments, NeighboursMergeAndOnlyWholeSegmentsAreReleased) {
  Rig rig({}, with_segments);
  const std::vector<void*> parts{rig.allocate(5 * mib), rig.allocate(5 * mib),
                                 rig.allocate(5 * mib)};
  rig.free(parts[0]);
  rig.free(parts[2]);
  trim(rig.allocator, 0);
  EXPECT_EQ(rig.held(), 20 * mib);
  rig.free(parts[1]);
  EXPECT_EQ(rig.allocate(20 * mib), parts[0]);
}

TEST(Segments, StayWithTheirStreamWhereverTheyAreFreed) {
  Rig rig({}, with_segments);
  StreamHandle other = rig.streams.create_stream();
  void* buffer = rig.allocate(12 * mib);
  rig.launch(buffer, 12 * mib, other);
  rig.free(buffer, other);
  EXPECT_NE(rig.allocate(12 * mib), buffer);
  rig.streams.finish_all();
  EXPECT_NE(rig.allocate(12 * mib, other), buffer);
  EXPECT_EQ(rig.allocate(12 * mib), buffer);
}

TEST(Segments, AFullDeviceWaitsReleasesAndRetries) {
  Rig rig({.capacity = gib}, with_segments);
  StreamHandle busy = rig.attached_stream();
  void* buffer = rig.use(600 * mib);
  record_stream(rig.allocator, buffer, busy);
  rig.launch(buffer, mib, busy);
  rig.free(buffer);
  rig.use(700 * mib);
  EXPECT_EQ(rig.held(), 700 * mib);
  EXPECT_TRUE(fails(Cause::out_of_memory, "live 700.00 MiB, held 700.00 MiB",
                    [&] { rig.allocate(400 * mib); }));
}

TEST(Segments, TheLastFewMebibytesCanBeUsed) {
  Rig rig({.capacity = 6 * mib}, with_segments);
  rig.allocate(5 * mib);
  EXPECT_EQ(rig.held(), 6 * mib);
}

TEST(Segments, AreChosenWhereThereIsNoVirtualMemory) {
  const sim::Options machine{.traits = {}};
  const Rig rig(machine);
  EXPECT_EQ(rig.allocator.strategy().name, StrategyName::segments);
  EXPECT_STREQ(rig.allocator.strategy().reason, "this simulated device has no virtual memory");
  EXPECT_TRUE(fails(Cause::unsupported, "no virtual memory",
                    [&] { Rig(machine, {.strategy = StrategyName::paged}); }));
}

TEST(Segments, AreChosenWhereVirtualMemoryIsNotTrustedUnlessAskedOtherwise) {
  sim::Options machine;
  machine.traits.caveat = "it has bugs";
  EXPECT_EQ(Rig(machine).allocator.strategy().name, StrategyName::segments);
  EXPECT_EQ(Rig(machine, {.strategy = StrategyName::paged}).allocator.strategy().name,
            StrategyName::paged);
}

TEST(Segments, AmongFewStreamsAFinishedOneKeepsItsCache) {
  Rig rig({}, with_segments);
  StreamHandle stream = rig.streams.create_stream();
  rig.free(rig.use(64 * mib, stream), stream);
  rig.streams.finish_all();
  trim(rig.allocator, gib);
  rig.allocate(kib);
  EXPECT_EQ(rig.held(), 66 * mib);
}

TEST(Segments, ShortLivedStreamsLeaveNoCacheBehindInAProgramThatTrims) {
  Rig rig({}, with_segments);
  for (int turn = 1; turn <= 300; ++turn) {
    StreamHandle stream = rig.streams.create_stream();
    rig.free(rig.use(4 * mib, stream), stream);
    rig.streams.finish(stream);
    rig.streams.destroy_stream(stream);
    if (turn % 20 == 0) trim(rig.allocator, 32 * gib);
  }
  EXPECT_LE(rig.held(), 20 * (20 * mib));
}

}  // namespace
}  // namespace snug
