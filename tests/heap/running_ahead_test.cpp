// A host that queues whole steps before the device finishes any of their work.
#include <random>

#include "support/rig.hpp"

namespace snug {
namespace {

// One stream makes batches of changing sizes, and the default stream works on each.
struct PrefetchingJob {
  void step() {
    std::size_t queued = 0;
    for (int batch = 0; batch < 24; ++batch) {
      const std::size_t size = (16 + (random() % 176)) * mib;
      void* input = rig.use(size, side);
      record_stream(rig.allocator, input, nullptr);
      for (int layer = 0; layer < 3; ++layer) {
        void* wide = rig.use(4 * size);
        void* activated = rig.use(4 * size);
        rig.free(wide);
        void* narrow = rig.use(size);
        rig.free(activated);
        rig.free(narrow);
      }
      rig.free(input, side);
      queued += size;
      most_for_layers = std::max(most_for_layers, 8 * size);
    }
    most_queued = std::max(most_queued, queued);
    rig.streams.synchronize(side);
    rig.streams.synchronize(nullptr);
  }

  Rig& rig;
  StreamHandle side = rig.attached_stream();
  std::mt19937_64 random{1};  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  std::size_t most_queued = 0;
  std::size_t most_for_layers = 0;
};

std::uint64_t pauses(Rig& rig) {
  return rig.machine->calls(sim::Call::wait_until);
}

TEST(RunningAhead, ShortWaitsKeepAPrefetchingJobNearWhatIsLive) {
  Rig rig;
  PrefetchingJob job{rig};
  for (int step = 0; step < 60; ++step) job.step();
  EXPECT_LE(rig.held(), rig.allocator.stats().live.all.peak() * 3 / 2);
  EXPECT_GT(pauses(rig), 0);
  EXPECT_EQ(rig.waits(), 2 * 60);  // The job's own. All others have a deadline.
}

TEST(RunningAhead, IfTheDeviceWaitsForTheHostTheHeapGrowsToWhatEachStreamNeeds) {
  Rig rig;
  rig.streams.set_stalled(nullptr, true);
  PrefetchingJob job{rig};
  for (int step = 0; step < 30; ++step) job.step();
  EXPECT_LE(rig.held(), (job.most_queued + job.most_for_layers) * 5 / 4);
  EXPECT_LE(pauses(rig), 7);
  EXPECT_EQ(rig.waits(), 2 * 30);

  rig.streams.set_stalled(nullptr, false);
  trim(rig.allocator, 0);
  job.step();
  EXPECT_LE(rig.held(), rig.allocator.stats().live.all.peak() * 3 / 2);
}

TEST(RunningAhead, SegmentsNeverWaitsWhileThereIsRoom) {
  Rig rig({}, with_segments);
  PrefetchingJob job{rig};
  job.step();
  EXPECT_EQ(pauses(rig), 0);
}

TEST(RunningAhead, StreamsThatTakeTurnsShareMemoryAndLeaveTheDeviceBusy) {
  Rig rig;
  std::vector<StreamHandle> streams(8);
  for (StreamHandle& stream : streams) stream = rig.streams.create_stream();
  const Event previous_batch(rig.streams);
  for (std::size_t batch = 0; batch < 64; ++batch) {
    StreamHandle stream = streams[batch % streams.size()];
    void* buffer = rig.use(gib, stream);
    ASSERT_TRUE(batch == 0 || !rig.streams.query(previous_batch.handle())) << batch;
    rig.streams.record(previous_batch.handle(), stream);
    ASSERT_TRUE(rig.allocator.try_free_device_synced(buffer));
  }
  EXPECT_LE(rig.held(), 3 * gib);
}

TEST(RunningAhead, TheHeapOfSeveralStreamsDoesNotCreepUpOverManySteps) {
  Rig rig;
  std::vector<StreamHandle> streams(4);
  for (StreamHandle& stream : streams) stream = rig.streams.create_stream();
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  for (std::size_t batch = 1; batch <= std::size_t{100} * 24; ++batch) {
    StreamHandle stream = streams[batch % streams.size()];
    const std::size_t size = (64 + (random() % 704)) * mib;
    for (int layer = 0; layer < 3; ++layer) {
      for (void* buffer : {rig.use(size, stream), rig.use(size, stream)}) {
        ASSERT_TRUE(rig.allocator.try_free_device_synced(buffer));
      }
    }
    if (batch % 24 == 0) rig.streams.finish_all();
  }
  EXPECT_LE(rig.held(), 3 * rig.allocator.stats().live.all.peak());
}

TEST(RunningAhead, ATinyPendingBlockMakesNoRequestWait) {
  Rig rig;
  StreamHandle first = rig.attached_stream();
  StreamHandle second = rig.attached_stream();
  void* tiny = rig.use(kib, second);
  record_stream(rig.allocator, tiny, first);
  rig.free(rig.use(gib, first), first);
  rig.free(tiny, second);
  rig.free(rig.use(gib, first), first);
  rig.use(768 * mib, second);
  EXPECT_EQ(pauses(rig), 0);
}

TEST(RunningAhead, ManyTinyPendingBlocksDoNotHideALargeOne) {
  Rig rig;
  StreamHandle side = rig.attached_stream();
  const auto hand_over = [&](std::size_t size) {
    void* buffer = rig.use(size, side);
    record_stream(rig.allocator, buffer, nullptr);
    rig.launch(buffer, size, nullptr);
    rig.free(buffer, side);
  };
  for (int batch = 0; batch < 12; ++batch) {
    hand_over(256 * mib);
    for (int i = 0; i < 500; ++i) hand_over(4 * kib);
  }
  EXPECT_LE(rig.held(), gib);
}

TEST(RunningAhead, TheLastQueuedWorkIsNotWaitedFor) {
  Rig rig;
  StreamHandle side = rig.attached_stream();
  void* input = rig.use(gib, side);
  record_stream(rig.allocator, input, nullptr);
  rig.launch(input, gib, nullptr);
  rig.free(input, side);
  rig.use(gib, side);
  EXPECT_EQ(pauses(rig), 0);
}

// The heap has had to grow past another stream's gibibyte, which is idle by now. The stream has
// four holes of 64 MiB.
void set_apart(Rig& rig, StreamHandle stream = nullptr) {
  StreamHandle other = rig.attached_stream();
  rig.free(rig.use(gib, other), other);
  rig.use(64 * mib, stream);
  rig.checkerboard(8, 64 * mib, stream);
  ASSERT_EQ(rig.held(), gib + (9 * (64 * mib)));
  rig.streams.synchronize(other);
}

TEST(RunningAhead, AnAliasSparesIdleMemoryOnlyWhileTheStreamHasWorkQueued) {
  Rig rig;
  set_apart(rig);
  rig.free(rig.use(128 * mib));
  EXPECT_EQ(rig.allocator.stats().counts.loans, 1);
  rig.streams.synchronize(nullptr);
  const std::uint64_t maps = rig.machine->calls(sim::Call::map);
  rig.use(256 * mib);
  EXPECT_EQ(rig.machine->calls(sim::Call::map), maps);
}

TEST(RunningAhead, NorForAStreamThatCannotBeAsked) {
  Rig rig;
  StreamHandle stream = rig.streams.create_stream();
  set_apart(rig, stream);
  ASSERT_TRUE(rig.allocator.try_free_device_synced(rig.use(64 * mib, stream)));
  rig.streams.synchronize(stream);
  rig.use(256 * mib, stream);
  EXPECT_EQ(rig.allocator.stats().counts.loans, 0);
}

TEST(RunningAhead, ARefusedAliasFailsNoRequestAndTheNextChanceIsLetGo) {
  Rig rig;
  set_apart(rig);
  rig.machine->inject(sim::Call::reserve, 0, Cause::out_of_memory);
  rig.use(128 * mib);
  rig.use(128 * mib);
  EXPECT_EQ(rig.allocator.stats().counts.loans, 0);
  rig.use(128 * mib);
  EXPECT_EQ(rig.allocator.stats().counts.loans, 1);
}

TEST(RunningAhead, AStreamLeftAloneGoesBackToPlainHits) {
  Rig rig;
  set_apart(rig);
  for (int i = 0; i < 100; ++i) rig.free(rig.use(128 * mib));
  const std::uint64_t loans = rig.allocator.stats().counts.loans;
  rig.free(rig.use(128 * mib));
  EXPECT_GT(loans, 0);
  EXPECT_EQ(rig.allocator.stats().counts.loans, loans);
}

}  // namespace
}  // namespace snug
