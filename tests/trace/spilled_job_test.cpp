// Recordings of jobs that may spill, and replays with spilling on.
#include <filesystem>

#include "support/hooked_launch.hpp"
#include "support/recorded.hpp"
#include "support/rig.hpp"
#include "trace/fit.hpp"
#include "trace/player.hpp"
#include "trace/read.hpp"
#include "trace/replay.hpp"
#include "trace/report/report.hpp"

namespace snug {
namespace {

const Settings with_spilling{.spill = tib};

void announce(Rig& rig, Launch::Kind kind, std::uint32_t kernel,
              const std::vector<void*>& buffers) {
  std::vector<Address> words{7};
  for (void* buffer : buffers) words.push_back(to_address(buffer) + 1);
  const HookedLaunch hooked(rig.runtime->spilling, {kind, kernel, words});
}

void start_recording(Rig& rig, const std::string& path) {
  rig.runtime->recording.start(path, recording::Recording::Creation::at_once);
}

// Six layers of 100 MiB are used in turn on a device of 512 MiB, until a request is too large.
Stats record_layers(const std::string& path) {
  Rig rig({.capacity = 512 * mib}, {.spill = gib});
  StreamHandle side = rig.attached_stream();
  std::vector<void*> layers{rig.allocate(100 * mib)};
  start_recording(rig, path);
  while (layers.size() < 6) layers.push_back(rig.allocate(100 * mib));
  for (int step = 0; step < 4; ++step) {
    void* input = rig.allocate(8 * mib, side);
    announce(rig, Launch::Kind::transfer, 0, {input});
    for (void* layer : layers) announce(rig, Launch::Kind::kernel, 0xfedcba98, {layer, input});
    rig.free(input, side);
    rig.runtime->recording.mark_step();
  }
  EXPECT_TRUE(fails(Cause::out_of_memory, "", [&] { rig.allocate(2 * gib); }));
  rig.runtime->recording.finish();
  return rig.allocator.stats();
}

void expect_layers(const Trace& trace) {
  EXPECT_EQ(trace.warnings, std::vector<std::string>());
  EXPECT_EQ(trace.peak_live, 608 * mib);
  EXPECT_EQ(trace.events.size(), 6 + (4 * 3));
  EXPECT_LE(trace.peak_held(), 512 * mib);
  EXPECT_GE(trace.peak_spilled(), 96 * mib);
  EXPECT_FALSE(trace.moves.empty());
  EXPECT_EQ(trace.failures.at(0).spilled, trace.spilled.back().value);
  EXPECT_EQ(trace.failures.at(0).spill_limit, gib);

  ASSERT_EQ(trace.launches.size(), 4 * 7);
  for (std::size_t index = 0; const TraceLaunch& launch : trace.launches) {
    const bool is_first = index % 7 == 0;
    EXPECT_EQ(launch.after, 7 + (3 * (index++ / 7)));
    EXPECT_EQ(launch.kind, is_first ? Launch::Kind::transfer : Launch::Kind::kernel);
    EXPECT_EQ(launch.kernel, is_first ? 0 : 0xfedcba98);
    EXPECT_EQ(launch.buffers, is_first ? 1 : 2);
  }
  const std::array<std::uint32_t, 13> slots{6, 0, 6, 1, 6, 2, 6, 3, 6, 4, 6, 5, 6};
  EXPECT_TRUE(std::equal(slots.begin(), slots.end(), trace.launched_slots.begin()));
}

TEST(SpilledJob, ItsRecordingHasItsLaunchesAndItsOwnFigures) {
  const Scratch scratch;
  const Stats stats = record_layers(scratch / "job.snug");
  const Trace trace = read_trace(scratch / "job.snug");
  expect_layers(trace);
  EXPECT_EQ(trace.peak_held(), stats.held.all.peak());
  EXPECT_EQ(trace.peak_spilled(), stats.spilled.peak());
  EXPECT_EQ(trace.moves.size(), stats.counts.moves);
  Moved sum;
  for (const auto& [after, moved] : trace.moves) sum = {sum.in + moved.in, sum.out + moved.out};
  EXPECT_EQ(sum.in, stats.counts.moved_in);
  EXPECT_EQ(sum.out, stats.counts.moved_out);
}

// `record_layers` wrote it. It must never be written again.
constexpr const char* second_recording = "tests/trace/fixtures/version2.snug";

TEST(SpilledJob, TheFirstRecordingOfVersion2OpensWhole) {
  expect_layers(read_trace(second_recording));
}

TEST(SpilledJob, OnlyAnAllocatorThatMaySpillWritesVersion2) {
  const Scratch scratch;
  for (const Settings& settings : {Settings(), with_spilling}) {
    Rig rig({}, settings);
    start_recording(rig, scratch / "job.snug");
    rig.runtime->recording.finish();
    EXPECT_EQ(bytes_of_file(scratch / "job.snug").at(8), settings.spill ? 2 : 1);
  }
}

TEST(SpilledJob, ALaunchMayNameAnyNumberOfBuffersAtAFewBytesEach) {
  const Scratch scratch;
  Rig rig({}, with_spilling);
  std::vector<void*> buffers(1000);
  for (void*& buffer : buffers) buffer = rig.allocate(512);
  start_recording(rig, scratch / "job.snug");
  for (int i = 0; i < 100; ++i) announce(rig, Launch::Kind::graph, 1, buffers);
  rig.runtime->recording.finish();
  const Trace trace = read_trace(scratch / "job.snug");
  ASSERT_EQ(trace.launches.size(), 100);
  EXPECT_EQ(trace.launches.back().buffers, 1000);
  EXPECT_EQ(trace.launches.back().kind, Launch::Kind::graph);
  EXPECT_LT(bytes_of_file(scratch / "job.snug").size(), 100 * 1000 * 5 / 2);
}

TEST(SpilledJob, ARecordingThatStartsLateKnowsWhatHasSpilled) {
  const Scratch scratch;
  Rig rig({.capacity = 256 * mib}, with_spilling);
  rig.allocate(400 * mib);
  start_recording(rig, scratch / "job.snug");
  rig.runtime->recording.finish();
  EXPECT_EQ(read_trace(scratch / "job.snug").peak_spilled(),
            rig.allocator.stats().spilled.current());
}

TEST(SpilledJob, LaunchesChangeNothingWhileSpillingIsOff) {
  Trace trace = read_trace(second_recording);
  const Replay with = replay(trace, *simulate({}));
  trace.launches.clear();
  const Replay without = replay(trace, *simulate({}));
  EXPECT_EQ(with.peaks.held, without.peaks.held);
  EXPECT_EQ(with.driver_calls, without.driver_calls);
  EXPECT_EQ(with.steps.size(), 4);
  EXPECT_TRUE(with.step_seconds.empty());
}

TEST(SpilledJob, AReplayMovesPagesAndTakesLongerOnlyOnASmallDevice) {
  const Trace trace = read_trace(second_recording);
  const auto replay_in = [&](std::size_t capacity) {
    Rig rig({.capacity = capacity}, with_spilling);
    return replay(trace, *rig.runtime);
  };
  const Replay roomy = replay_in(gib);
  const Replay tight = replay_in(512 * mib);
  EXPECT_EQ(roomy.peaks.spilled + roomy.moves, 0);
  EXPECT_EQ(tight.out_of_memory, std::nullopt);
  EXPECT_GT(tight.moved.in, 0);
  EXPECT_LE(tight.peak_by_driver, 512 * mib);
  ASSERT_EQ(roomy.step_seconds.size(), 4);
  ASSERT_EQ(tight.step_seconds.size(), 4);
  EXPECT_GT(roomy.step_seconds.back(), 0);
  EXPECT_GT(tight.step_seconds.back(), 2 * roomy.step_seconds.back());
}

TEST(SpilledJob, AReplayKnowsWhichPoolsMaySpill) {
  const Scratch scratch;
  Rig rig({}, with_spilling);
  StreamHandle side = rig.attached_stream();
  start_recording(rig, scratch / "job.snug");
  rig.use_in(rig.new_pool({.spill = Spill::first}), 8 * mib);
  rig.use_in(rig.new_pool({.spill = Spill::never}), 96 * mib);
  rig.capture(rig.new_pool(), {side}, [&] { rig.allocator.allocate(200 * mib, side); });
  rig.runtime->recording.finish();
  const Trace trace = read_trace(scratch / "job.snug");
  EXPECT_EQ(trace.pools.at(1).spill, Spill::first);
  EXPECT_EQ(replay(trace, *simulate(with_spilling, 128 * mib)).out_of_memory, std::nullopt);
  EXPECT_NE(replay(trace, *simulate(with_spilling, 64 * mib)).out_of_memory, std::nullopt);
}

TEST(SpilledJob, TheReportCountsHostPagesAsRoomAndItsStepsAddUp) {
  const Trace trace = read_trace(second_recording);
  const reporting::Report report = reporting::analyse(trace);
  EXPECT_GE(report.recorded.value_or(reporting::Holding()).held.peak, trace.peak_live);
  const Verdict verdict = report.verdict.value_or(Verdict());
  EXPECT_EQ(verdict.blame, Blame::demand);
  EXPECT_EQ(verdict.room, (512 * mib) + verdict.failure.spilled);
  EXPECT_NE(verdict.explanation.find("allowed 1.00 GiB; raise it to at least 2.09 GiB"),
            std::string::npos);

  const reporting::SpillHistory history = report.spilling.value_or(reporting::SpillHistory());
  EXPECT_EQ(history.whole.peak, trace.peak_spilled());
  ASSERT_EQ(history.periods.size(), 4);
  std::size_t moves = 0;
  for (const reporting::SpillPeriod& period : history.periods) moves += period.figures.moves;
  EXPECT_EQ(moves, trace.moves.size());
}

TEST(SpilledJob, EveryRealTraceCompletesInHalfItsPeakAndSpillsNothingWhereItFits) {
  int count = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator("bench/traces")) {
    if (file.path().extension() != ".gz") continue;
    SCOPED_TRACE(file.path());
    const Trace trace = read_trace(file.path());
    const Replay half = replay(trace, *simulate(with_spilling, trace.peak_live / 2));
    EXPECT_EQ(half.out_of_memory, std::nullopt);
    EXPECT_LE(half.peaks.held, trace.peak_live / 2);
    EXPECT_LE(half.peaks.spilled, trace.peak_live * 6 / 10);
    const std::size_t least = least_memory(trace, Contender::paged).value_or(0);
    EXPECT_EQ(replay(trace, *simulate(with_spilling, least)).peaks.spilled, 0);
    ++count;
  }
  EXPECT_EQ(count, 12);
}

}  // namespace
}  // namespace snug
