// What is recorded, read and replayed.
#include <random>
#include <thread>

#include "support/recorded.hpp"
#include "support/rig.hpp"
#include "trace/player.hpp"
#include "trace/read.hpp"
#include "trace/replay.hpp"

namespace snug {
namespace {

constexpr const char* first_recording = "tests/trace/fixtures/version1.snug";

std::size_t replayed_peak(const Trace& trace) {
  const Replay done = replay(trace, *simulate({}, tib));
  EXPECT_EQ(done.out_of_memory, std::nullopt);
  return done.peaks.live;
}

void record_one_of_each(const std::string& path) {
  Rig rig({.devices = 2, .capacity = 256 * mib}, {.hard_limit = 128 * mib});
  StreamHandle side = rig.attached_stream();
  void* early = rig.allocate(1000);
  rig.runtime->recording.start(path, recording::Recording::Creation::at_once);

  void* shared = rig.allocate(3 * mib, side, 4096);
  record_stream(rig.allocator, shared, nullptr);
  rig.free(shared, side);
  rig.allocator.try_free_device_synced(early);  // So are all later frees on its stream.
  rig.runtime->recording.mark_step();

  const PoolId weights = rig.new_pool({.tag = "weights"});
  rig.use_in(weights, 20 * mib);
  rig.runtime->sleeping.sleep("weights", true);
  rig.free(rig.allocate_for_host(25 * mib));
  rig.runtime->sleeping.wake("weights");

  const PoolId graph = rig.new_pool({.strategy = StrategyName::segments});
  rig.capture(graph, {side}, [&] { rig.free(rig.allocator.allocate(6 * mib, side), side); });
  rig.runtime->graphs.release_pool(graph);
  trim(rig.allocator, mib);
  rig.runtime->heaps.at(1).allocate(77, nullptr);
  std::this_thread::sleep_for(std::chrono::milliseconds(25));
  EXPECT_TRUE(fails(Cause::out_of_memory, "", [&] { rig.allocate(120 * mib, side); }));
  rig.runtime->recording.mark_step();
  rig.runtime->recording.finish();
}

std::string in_words(const Trace& trace) {
  const std::map<Action, const char*> names{
      {Action::allocate, "allocate"},   {Action::free, "free"}, {Action::step, "step"},
      {Action::restore, "restore"},     {Action::use, "use"},   {Action::trim, "trim"},
      {Action::release_pool, "release"}};
  std::string words;
  for (const TraceEvent& event : trace.events) {
    const Manner manner = event.manner;
    words +=
        fmt::format("{} {} s{} p{}{}{}{}\n", names.at(event.action), event.size, event.stream,
                    trace.sites[event.site].pool, manner.order != Order::stream ? " host" : "",
                    manner.device_synced ? " synced" : "",
                    manner.alignment_log2 > 0 ? fmt::format(" 2^{}", manner.alignment_log2) : "");
  }
  return words;
}

void expect_one_of_each(const std::string& path) {
  using recording::Type;
  for (int type = 1; type <= static_cast<int>(Type::wake); ++type) {
    EXPECT_GT(count_recorded(path, static_cast<Type>(type)), 0) << type;
  }
  const Trace trace = read_trace(path);
  EXPECT_EQ(trace.format, "recording");
  EXPECT_EQ(trace.warnings, std::vector<std::string>());
  EXPECT_EQ(in_words(trace), R"(restore 1000 s0 p0
allocate 3145728 s1 p0 2^12
use 3145728 s0 p0
free 3145728 s1 p0
free 1000 s0 p0 synced
step 0 s0 p0
allocate 20971520 s0 p1
free 20971520 s0 p1
release 0 s0 p1
allocate 26214400 s0 p0 host
free 26214400 s0 p0 synced
restore 20971520 s0 p1
allocate 6291456 s1 p2
free 6291456 s1 p2
release 0 s0 p2
trim 1048576 s0 p0
step 0 s0 p0
)");
  EXPECT_EQ(trace.live_before, 1000);
  EXPECT_EQ(trace.capacity, 256 * mib);
  EXPECT_EQ(replayed_peak(trace), 26 * mib);
  EXPECT_GE(trace.seconds.back().value, 0.01);

  ASSERT_EQ(trace.pools.size(), 3);
  EXPECT_EQ(trace.pools[1].tag, "weights");
  EXPECT_EQ(trace.pools[1].strategy, StrategyName::automatic);
  EXPECT_FALSE(trace.pools[1].keeps_pages);
  EXPECT_EQ(trace.pools[2].strategy, StrategyName::segments);
  EXPECT_TRUE(trace.pools[2].keeps_pages);

  ASSERT_EQ(trace.failures.size(), 1);
  const FailedRequest& failure = trace.failures[0];
  EXPECT_EQ(failure.request.size, 120 * mib);
  EXPECT_EQ(failure.request.stream, 1);
  EXPECT_EQ(failure.live, 20 * mib);
  EXPECT_EQ(failure.held, trace.held.back().value);
  EXPECT_EQ(failure.device_free, (256 * mib) - trace.held.back().value);
  EXPECT_EQ(failure.limit, 128 * mib);

  EXPECT_EQ(read_trace(path, TraceDevice{"device", 1}).peak_live, 77);
  EXPECT_EQ(read_trace(path, TraceDevice{"pinned", 0}).peak_live, 20 * mib);
}

TEST(Recording, KeepsEverySortOfCall) {
  const Scratch scratch;
  record_one_of_each(scratch / "job.snug");
  expect_one_of_each(scratch / "job.snug");
}

// Release 0.1 wrote it, by `record_one_of_each`. It must never be written again.
TEST(Recording, OfTheFirstReleaseOpensWhole) {
  expect_one_of_each(first_recording);
}

// Two devices, three streams on each, and two tagged pools that sleep and wake.
class RecordedJob {
 public:
  RecordedJob(Rig& rig, std::uint64_t seed) : rig_(rig), random_(seed) {
    for (int device = 0; device < 2; ++device) {
      sim::SimStreams& streams = rig.machine->device(device).streams();
      streams_.push_back({nullptr, streams.create_stream(), streams.create_stream()});
      rig.runtime->attachments.attach(device, streams_.back()[1]);
    }
  }

  void act() {
    const std::size_t choice = random_() % 100;
    const std::size_t pool = random_() % pools_.size();
    const auto device = static_cast<int>(random_() % 2);
    if (choice < 50 || buffers_.empty()) {
      if (asleep_.at(pool)) return;
      const std::size_t size = 1 + (random_() % (choice % 4 == 0 ? 9 * mib : 70'000));
      void* pointer = rig_.runtime->heaps.at(device).allocate(
          size, stream(device), 1 << (choice % 14), choice == 7, {pools_.at(pool)});
      buffers_.emplace_back(pointer, device);
    } else if (choice < 97) {
      std::swap(buffers_[random_() % buffers_.size()], buffers_.back());
      use_or_free(choice, device);
    } else if (choice == 97) {
      trim(rig_.runtime->heaps.at(device), 0);
    } else if (pool > 0) {
      const char* tag = pool == 1 ? "a" : "b";
      SleepingPools& sleeping = rig_.runtime->sleeping;
      asleep_.at(pool) ? sleeping.wake(tag) : sleeping.sleep(tag, false);
      asleep_.at(pool) = !asleep_.at(pool);
    }
  }

 private:
  void use_or_free(std::size_t choice, int device) {
    const auto [pointer, own] = buffers_.back();
    if (choice < 58) {
      record_stream(*rig_.runtime, pointer, device, stream(device));
      return;
    }
    buffers_.pop_back();
    if (choice < 70) {
      rig_.runtime->free_device_synced(pointer);
    } else {
      rig_.runtime->free(pointer, choice == 70 ? any_stream() : stream(own));
    }
  }

  StreamHandle stream(int device) {
    return streams_.at(static_cast<std::size_t>(device)).at(random_() % 3);
  }

  Rig& rig_;
  std::mt19937_64 random_;
  std::vector<std::array<StreamHandle, 3>> streams_;
  std::array<PoolId, 3> pools_{no_pool, rig_.new_pool({.tag = "a"}), rig_.new_pool({.tag = "b"})};
  std::array<bool, 3> asleep_{};
  std::vector<std::pair<void*, int>> buffers_;
};

TEST(Recording, ReplaysToTheJobsOwnPeakWheneverItStarts) {
  const Scratch scratch;
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    SCOPED_TRACE(seed);
    Rig rig({.devices = 2});
    RecordedJob job(rig, seed);
    for (std::size_t i = 0; i < 100 * seed; ++i) job.act();
    for (LockedHeap* heap : rig.runtime->heaps.started()) HeapLock(*heap)->stats.reset_peaks();
    for (LockedHeap* heap : rig.runtime->heaps.started()) HeapLock(*heap)->stats.reset_totals();
    rig.runtime->recording.start(scratch / "job.snug", recording::Recording::Creation::at_once);
    for (std::size_t i = 0; i < 800 - (110 * seed); ++i) job.act();
    rig.runtime->recording.finish();

    for (int device = 0; device < 2; ++device) {
      const Stats stats = rig.runtime->heaps.at(device).stats();
      const Trace trace = read_trace(scratch / "job.snug", TraceDevice{"device", device});
      EXPECT_EQ(trace.allocations, stats.counts.allocations);
      EXPECT_EQ(trace.peak_live, stats.live.all.peak());
      EXPECT_EQ(replayed_peak(trace), stats.live.all.peak());
      EXPECT_EQ(std::ranges::max(trace.held, {}, &Level<std::size_t>::value).value,
                stats.held.all.peak());
    }
  }
}

TEST(Recording, LeavesOutWhatWasAsleepAtItsStartUntilItWakes) {
  const Scratch scratch;
  Rig rig;
  rig.use_in(rig.new_pool({.tag = "weights"}), 20 * mib);
  rig.runtime->sleeping.sleep("weights", false);
  void* other = rig.allocate(5 * mib);
  rig.runtime->recording.start(scratch / "job.snug", recording::Recording::Creation::at_once);
  rig.free(other);
  rig.runtime->sleeping.wake("weights");
  rig.runtime->recording.finish();
  EXPECT_EQ(replayed_peak(read_trace(scratch / "job.snug")), 20 * mib);
}

TEST(Recording, HoldsLongTagsAndImpossibleRequests) {
  const Scratch scratch;
  Rig rig;
  rig.runtime->recording.start(scratch / "job.snug", recording::Recording::Creation::at_once);
  rig.use_in(rig.new_pool({.tag = std::string(300, 'a')}), 1);
  rig.use_in(rig.new_pool({.tag = std::string(100'000, 'b')}), 1);
  EXPECT_TRUE(fails(Cause::out_of_memory, "", [&] { rig.allocate(unlimited); }));
  rig.runtime->recording.finish();
  const Trace trace = read_trace(scratch / "job.snug");
  EXPECT_EQ(trace.pools.at(1).tag, std::string(300, 'a'));
  EXPECT_EQ(trace.pools.at(2).tag, std::string(1000, 'b'));
  EXPECT_EQ(trace.failures.at(0).request.size, max_bytes);
  EXPECT_EQ(trace.failures.at(0).limit, std::nullopt);
}

}  // namespace
}  // namespace snug
