// The `idle_reclaim` setting, by a clock of the tests' own.

#include <random>

#include "features/streams/record_stream.hpp"
#include "support/rig.hpp"

namespace snug {
namespace {

constexpr std::chrono::minutes reclaim_period(24);
constexpr int looks_in_period = 24;
constexpr int looks_until_overdue = 30;

struct Watched : Rig {
  using Rig::Rig;

  void look() {
    reclaim_unused(allocator, now += time_between_looks(reclaim_period), reclaim_period);
  }
  template <typename Work>
  void run(int looks, const Work& work) {
    for (int i = 0; i < looks; ++i) {
      work();
      look();
    }
  }

  void* take(std::size_t size) {
    if (allocator.kind() == Kind::device) return use_in(pool, size, stream);
    void* buffer = allocate_for_host(size, stream);
    launch(buffer, size, stream);
    return buffer;
  }
  // Has `count` buffers live at once, and lets the device catch up.
  void peak(std::size_t count, std::size_t size) {
    std::vector<void*> buffers(count);
    for (void*& buffer : buffers) buffer = take(size);
    for (void* buffer : buffers) free(buffer, stream);
    streams.finish_all();
  }
  std::uint64_t driver_calls() {
    const Counts counts = allocator.stats().counts;
    return counts.driver_calls + counts.event_calls;
  }

  Moment now;
  PoolId pool = no_pool;
  StreamHandle stream = nullptr;
};

// All that is held stays for a period, and then no more than `rest`, for good.
template <typename Work>
void expect_return_in_time(Watched& rig, std::size_t rest, const Work& work) {
  const std::size_t held = rig.held();
  ASSERT_GT(held, 2 * rest);
  rig.run(looks_in_period, work);
  EXPECT_GE(rig.held(), held);
  rig.run(looks_until_overdue - looks_in_period, work);
  EXPECT_LE(rig.held(), rest);
  rig.run(2, work);
  const std::uint64_t calls = rig.allocator.stats().counts.driver_calls;
  rig.run(3 * looks_in_period, work);
  EXPECT_EQ(rig.allocator.stats().counts.driver_calls, calls);
}

TEST(IdleReclaimOfPages, KeepsTheHoleInUseAndNotSmallerOnesThatCannotServe) {
  Watched rig;
  std::vector<void*> holes;
  for (int i = 0; i < 9; ++i) {
    holes.push_back(rig.use(i < 8 ? 64 * mib : 256 * mib));
    rig.use(64 * mib);
  }
  for (void* hole : holes) rig.free(hole);
  const std::size_t grown = rig.allocator.stats().held.all.added();
  rig.run(2 * looks_until_overdue, [&] { rig.peak(1, 100 * mib); });
  EXPECT_LE(rig.allocator.stats().cached(), 200 * mib);
  EXPECT_EQ(rig.allocator.stats().held.all.added(), grown);
}

// Uses a temporary of this size between the looks. Returns where the first one lay.
void* use_until_a_release(Watched& rig, std::size_t size) {
  const std::size_t held = rig.held();
  std::vector<void*> places;
  while (rig.held() == held && places.size() < looks_until_overdue) {
    rig.run(1, [&] { rig.free(places.emplace_back(rig.use(size))); });
    rig.streams.finish_all();
  }
  return places.front();
}

TEST(IdleReclaimOfPages, KeepsTheUpperEndOfAHoleInTheAnnex) {
  Watched rig;
  std::vector<void*> results;
  for (std::size_t i = 0; i < 24; ++i) {
    void* temporary = rig.use((512 + (2 * i)) * mib);
    results.push_back(rig.use(16 * mib));
    if (i < 23) rig.free(temporary);
  }
  ASSERT_LT(results[22], results[1]);
  for (std::size_t i = 1; i < 23; ++i) rig.free(results[i]);
  const std::size_t held = rig.held();
  void* place = use_until_a_release(rig, 100 * mib);
  EXPECT_LE(rig.held(), held - (64 * mib));
  EXPECT_GT(place, results[11]);
  rig.launch(place, 100 * mib, rig.stream);  // Fails unless it is still mapped.
}

TEST(IdleReclaimOfPages, KeepsTheUpperEndOfAHoleThatAFullHeapCutsThere) {
  Watched rig({}, {.hard_limit = gib});
  void* perch = rig.use(64 * mib);
  void* hole = rig.use(400 * mib);
  rig.use(500 * mib);
  rig.free(hole);
  const std::size_t held = rig.held();
  void* place = use_until_a_release(rig, 4 * mib);
  EXPECT_LE(rig.held(), held - (256 * mib));
  EXPECT_GT(to_address(place), to_address(perch) + (400 * mib));
  rig.launch(place, 4 * mib, rig.stream);
}

TEST(IdleReclaimOfPages, ReturnsWhatOnlyPendingFreesHadNeeded) {
  Watched rig;
  StreamHandle other = rig.streams.create_stream();
  rig.streams.set_stalled(other, true);
  rig.use(kib, other);
  for (int i = 0; i < 16; ++i) {
    void* buffer = rig.use(64 * mib);
    record_stream(rig.allocator, buffer, other);
    rig.free(buffer);
  }
  rig.streams.set_stalled(other, false);
  rig.use(64 * mib);
  ASSERT_GE(rig.held(), gib);
  rig.run(2 * looks_until_overdue, [&] { rig.peak(1, 2 * mib); });
  EXPECT_LE(rig.held(), 200 * mib);
}

class IdleReclaim : public testing::TestWithParam<StrategyName>, public Watched {
 protected:
  IdleReclaim() : Watched({}, {.strategy = GetParam()}) {}
};

TEST_P(IdleReclaim, ReturnsAPeakBesideSmallOrMediumRequestsOfEveryKindAndInPools) {
  for (const auto& [kind, pooled] : {std::pair{Kind::device, false},
                                     {Kind::device, true},
                                     {Kind::pinned, false},
                                     {Kind::managed, false}}) {
    for (const auto& [count, size] :
         {std::pair{std::size_t{1}, 512 * mib}, {8, 64 * mib}, {256, mib}}) {
      for (const std::size_t little : {kib, 5 * mib}) {
        SCOPED_TRACE(fmt::format("{} {} {}x{} {}", name_of(kind), pooled, count, size, little));
        Watched rig({}, {.strategy = GetParam()}, kind);
        if (pooled) rig.pool = rig.new_pool();
        rig.peak(count, size);
        expect_return_in_time(rig, 66 * mib, [&] { rig.peak(2, little); });
      }
    }
  }
}

TEST_P(IdleReclaim, LeavesASmallerJobWhatItUses) {
  take(gib);
  peak(16, 64 * mib);
  const auto step = [&] { peak(10, 64 * mib); };
  run(looks_until_overdue, step);
  EXPECT_GE(held(), gib + (640 * mib));
  EXPECT_LE(held(), gib + (672 * mib));
  const std::uint64_t calls = driver_calls();
  run(3 * looks_in_period, step);
  EXPECT_EQ(driver_calls(), calls);
}

TEST_P(IdleReclaim, ABusyPoolDoesNotKeepTheRestOfTheHeapNorTheOtherWayRound) {
  const PoolId other = new_pool();
  for (const auto& [resting, busy] : {std::pair{no_pool, other}, {other, no_pool}}) {
    trim(allocator, 0);
    pool = resting;
    peak(8, 64 * mib);
    run(looks_until_overdue, [&, resting = resting, busy = busy] {
      pool = resting;
      peak(1, 5 * mib);
      pool = busy;
      peak(8, 64 * mib);
    });
    EXPECT_GE(held(), 512 * mib);
    EXPECT_LE(held(), 576 * mib);
  }
}

// Its steps scatter buffers over two streams, so it holds more than its peak.
TEST_P(IdleReclaim, AJobThatUsesItsCacheRunsAsItWouldWithoutTheSetting) {
  const auto story = [](int calls_per_look) {
    Watched rig({}, {.strategy = GetParam()});
    const std::array both{StreamHandle{}, rig.attached_stream()};
    std::vector<void*> addresses;
    for (int step = 0, calls = 0; step < 40; ++step) {
      std::mt19937 random(7);
      std::array<void*, 12> live{};
      for (int i = 0; i < 100; ++i) {
        const std::size_t slot = random() % live.size();
        const std::size_t size = kib << (random() % 17);
        rig.free(live[slot], both[slot % 2]);
        addresses.push_back(live[slot] = rig.use(size + (random() % size), both[slot % 2]));
        if (calls_per_look > 0 && ++calls % calls_per_look == 0) rig.look();
      }
      for (std::size_t slot = 0; slot < live.size(); ++slot) rig.free(live[slot], both[slot % 2]);
      rig.streams.finish_all();
    }
    const Stats stats = rig.allocator.stats();
    EXPECT_GT(stats.held.all.current(), stats.allocated.all.peak() + (32 * mib));
    return std::tuple(addresses, rig.held(), rig.driver_calls());
  };
  const auto alone = story(0);
  for (const int calls_per_look : {5, 33, 100})
    EXPECT_TRUE(story(calls_per_look) == alone) << calls_per_look;
}

TEST_P(IdleReclaim, ABufferThatWasJustFreedStaysWhileAnOlderOneGoes) {
  void* older = take(256 * mib);
  take(64 * mib);
  void* newer = take(512 * mib);
  free(older);
  streams.finish_all();
  run(looks_in_period - 2, [] {});
  free(newer);
  streams.finish_all();
  run(looks_in_period - 2, [] {});
  EXPECT_EQ(held(), 576 * mib);
  run(8, [] {});
  EXPECT_EQ(held(), 64 * mib);
}

TEST_P(IdleReclaim, ReachesAStreamThatIsAlwaysBusy) {
  for (const std::size_t little : {kib, 5 * mib}) {
    for (StreamHandle busy : {StreamHandle{}, attached_stream(), streams.create_stream()}) {
      stream = busy;
      trim(allocator, 0);
      free(take(512 * mib), stream);
      expect_return_in_time(*this, 34 * mib, [&] {
        streams.finish_all();
        free(take(little), stream);
      });
    }
  }
}

TEST_P(IdleReclaim, CollectsAFreeThatWaitedForAnotherStream) {
  void* buffer = take(512 * mib);
  peak(1, kib);
  record_stream(allocator, buffer, streams.create_stream());
  free(buffer);
  expect_return_in_time(*this, 2 * mib, [&] { peak(1, kib); });
}

TEST_P(IdleReclaim, NeitherChangesTheProgramsPeaksNorIsMisledByTheirReset) {
  peak(8, 64 * mib);
  run(2, [&] { peak(1, 64 * mib); });
  EXPECT_EQ(allocator.stats().allocated.of(Zone::large).peak(), 512 * mib);
  EXPECT_EQ(allocator.stats().allocated.of(Zone::large).current(), 0);
  const std::uint64_t calls =
      machine->calls(sim::Call::create_page) + machine->calls(sim::Call::allocate);
  run(2 * looks_in_period, [&] {
    peak(8, 64 * mib);
    HeapLock(allocator)->stats.reset_peaks();
    HeapLock(allocator)->stats.reset_totals();
  });
  EXPECT_EQ(machine->calls(sim::Call::create_page) + machine->calls(sim::Call::allocate), calls);
  EXPECT_EQ(held(), 512 * mib);
  EXPECT_EQ(allocator.stats().allocated.of(Zone::large).peak(), 0);
}

TEST_P(IdleReclaim, SparesAGraphsPoolUntilItIsReleased) {
  pool = new_pool();
  stream = attached_stream();
  capture(pool, {stream}, [&] { free(allocator.allocate(256 * mib, stream), stream); });
  run(2 * looks_in_period, [] {});
  EXPECT_EQ(held(), 256 * mib);
  runtime->graphs.release_pool(std::exchange(pool, no_pool));
  run(looks_until_overdue, [&] { peak(1, kib); });
  EXPECT_LE(held(), 2 * mib);
}

TEST_P(IdleReclaim, EmptiesTheQuarantineOfAHeapAtRest) {
  Watched rig({}, {.strategy = GetParam(), .debug = true});
  rig.peak(2, mib);
  expect_return_in_time(rig, 0, [] {});
}

INSTANTIATE_TEST_SUITE_P(Strategies, IdleReclaim, testing::ValuesIn(strategies),
                         [](const auto& each) { return name_of(each.param); });

TEST(IdleReclaimOfPages, NeverWaitsForTheDevice) {
  Watched rig;
  rig.free(rig.take(512 * mib));
  rig.run(2 * looks_in_period, [&] { rig.free(rig.take(5 * mib)); });
  EXPECT_EQ(rig.held(), 512 * mib);
  rig.streams.finish_all();
  rig.run(1, [&] { rig.free(rig.take(5 * mib)); });
  EXPECT_LE(rig.held(), 32 * mib);
  EXPECT_EQ(rig.waits() + rig.machine->calls(sim::Call::wait_until), 0);
}

TEST(IdleReclaimOfPages, CoversALaunchThatCameJustAfterItsBuffersFree) {
  Watched rig;
  rig.stream = rig.streams.create_stream();
  rig.peak(1, 512 * mib);
  rig.run(looks_in_period, [&] { rig.peak(1, 5 * mib); });
  void* temporary = rig.take(5 * mib);
  rig.free(temporary, rig.stream);
  rig.streams.finish_all();
  rig.launch(temporary, 5 * mib, rig.stream);
  rig.look();
  EXPECT_EQ(rig.held(), 512 * mib);
  rig.streams.finish_all();
  rig.look();
  EXPECT_LE(rig.held(), 32 * mib);
}

TEST(IdleReclaimOfSegments, WaitsOnceAPeriodForAKernelThatWaitsForTheHost) {
  Watched rig({}, with_segments);
  rig.peak(1, 512 * mib);
  StreamHandle stalled = rig.streams.create_stream();
  rig.use(kib, stalled);
  rig.streams.set_stalled(stalled, true);
  rig.run(3 * looks_in_period, [] {});
  EXPECT_EQ(rig.machine->calls(sim::Call::release), 0);
  EXPECT_EQ(rig.machine->calls(sim::Call::wait_until), 2);
  rig.streams.set_stalled(stalled, false);
  rig.streams.finish_all();
  rig.look();
  EXPECT_EQ(rig.held(), 2 * mib);
}

}  // namespace
}  // namespace snug
