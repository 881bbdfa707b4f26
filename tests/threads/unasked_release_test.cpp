// Some programs free a temporary just before they launch the kernel that reads it.
#include <future>

#include "base/nap.hpp"
#include "base/program_clock.hpp"
#include "features/streams/record_stream.hpp"
#include "runtime/launch_grace.hpp"
#include "runtime/unasked_release.hpp"
#include "support/eventually.hpp"
#include "support/spilling_rig.hpp"

namespace snug {
namespace {

// A release that waits for a launch, which is held up for as long as the pass lives.
struct ReleaseBesideALaunch : SpillingRig {
  explicit ReleaseBesideALaunch(const Settings& settings)
      : SpillingRig({.capacity = 4 * gib}, settings) {}

  template <typename Step>
  std::size_t release_around(const Step& step) {
    std::atomic<int>& held_up = runtime->reclaimer().held_up_launches;
    ++held_up;
    auto release = std::async(std::launch::async, [&] {
      return release_unasked(allocator, unlimited, Deadline::clock::now() + std::chrono::hours(1));
    });
    wait_until([&] { return HeapLock(allocator)->observers.any(); });
    step();
    --held_up;
    return release.get().bytes;
  }
};

class Unasked : public testing::TestWithParam<StrategyName> {};
INSTANTIATE_TEST_SUITE_P(Strategies, Unasked, testing::ValuesIn(strategies),
                         [](const auto& each) { return name_of(each.param); });

TEST_P(Unasked, WaitsForTheLaunchThatFollowsAnEarlierFree) {
  ReleaseBesideALaunch rig({.strategy = GetParam()});
  StreamHandle stream = rig.streams.create_stream();
  void* temporary = rig.allocate(200 * mib, stream);
  rig.free(temporary, stream);
  EXPECT_GE(rig.release_around([&] { rig.launch(temporary, 200 * mib, stream); }), 200 * mib);
  rig.streams.destroy_stream(stream);
}

TEST_P(Unasked, SparesWhatIsFreedMeanwhile) {
  ReleaseBesideALaunch rig({.strategy = GetParam()});
  void* temporary = rig.allocate(200 * mib);
  rig.allocate(64 * mib);
  rig.free(rig.allocate(400 * mib));
  EXPECT_GE(rig.release_around([&] { rig.free(temporary); }), 368 * mib);
  rig.launch(temporary, 200 * mib, nullptr);
  // Nor has it become idle.
  StreamHandle other = rig.streams.create_stream();
  rig.allocate(200 * mib, other);
  rig.streams.destroy_stream(other);
}

bool gives_time_to_launch(Rig& rig, Deadline::duration patience = std::chrono::milliseconds(20)) {
  return let_launches_follow(rig.allocator, Deadline::clock::now() + patience);
}

TEST(TimeToLaunch, IsNotUsedUpByASlowCallForMemoryOrToReleaseIt) {
  std::atomic<int> begun = 0;
  std::atomic<int> allowed = 0;
  const auto take_long = [&] {
    ++begun;
    wait_until([&] { return allowed >= begun; });
  };
  Rig rig({}, {.release_threshold = 0});
  Memory& memory = rig.device.memory();
  const Source slow{[&](std::size_t size, int /*device*/) {
                      take_long();
                      return to_pointer(memory.allocate(size));
                    },
                    [&](void* pointer, std::size_t size, int /*device*/) {
                      take_long();
                      memory.release(to_address(pointer), size);
                    }};
  const PoolId pool = rig.new_pool({.source = slow});
  std::jthread program(
      [&] { rig.free(rig.allocator.allocate(64 * mib, nullptr, 256, false, {.pool = pool})); });
  for (const int call : {1, 2}) {
    wait_until([&] { return begun == call; });
    EXPECT_FALSE(gives_time_to_launch(rig)) << call;
    allowed = call;
  }
  program.join();
  EXPECT_TRUE(gives_time_to_launch(rig, std::chrono::hours(1)));
}

TEST(TimeToLaunch, IsNotUsedUpByAMove) {
  SpillingRig rig;
  spilling::Traffic traffic{*rig.runtime, rig.runtime->graphs};
  std::optional<spilling::Standstill> still(std::in_place, traffic, rig.allocator);
  EXPECT_FALSE(gives_time_to_launch(rig));
  still.reset();
  EXPECT_TRUE(gives_time_to_launch(rig, std::chrono::hours(1)));
}

TEST(ProgramsClock, StandsStillUntilTheLastPauseEndsAndThenGoesOnFromThere) {
  std::optional<ProgramClock::Pause> first(std::in_place);
  std::optional<ProgramClock::Pause> second(std::in_place);
  const ProgramClock::Reading start = ProgramClock::now();
  first.reset();
  nap(std::chrono::milliseconds(5));
  EXPECT_EQ(ProgramClock::now(), start);
  const Deadline paused = Deadline::clock::now();
  second.reset();
  nap(std::chrono::milliseconds(1));
  const std::chrono::microseconds ran = ProgramClock::since(start);
  EXPECT_GE(ran, std::chrono::milliseconds(1));
  EXPECT_LE(ran, Deadline::clock::now() - paused + std::chrono::microseconds(1));
}

TEST(UnaskedReleaseOfPages, SparesALoansPagesAndItsAlias) {
  ReleaseBesideALaunch rig({});
  rig.checkerboard(16, 64 * mib);
  void* loan = rig.allocate(192 * mib);
  ASSERT_EQ(rig.counts().loans, 1);
  EXPECT_GE(rig.release_around([&] { rig.free(loan); }), 256 * mib);
  rig.launch(loan, 192 * mib, nullptr);
  rig.streams.synchronize(nullptr);
}

TEST(UnaskedReleaseOfPages, GivesUpOnAProgramThatKeepsUsingItsOnlyFreePages) {
  ReleaseBesideALaunch rig({});
  void* temporary = rig.allocate(2 * mib);
  rig.allocate(2 * mib);
  rig.free(temporary);
  trim(rig.allocator, 0);
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) rig.free(rig.allocator.allocate(2 * mib, nullptr));
  });
  const Deadline deadline = Deadline::clock::now() + std::chrono::hours(1);
  EXPECT_FALSE(release_unasked(rig.allocator, unlimited, deadline).is_late);
}

TEST(UnaskedReleaseOfPages, GetsTheRestOfAHoleWhoseLowerEndIsInUse) {
  ReleaseBesideALaunch rig({});
  rig.free(rig.use(900 * mib));
  const auto use_the_hole = [&] { rig.free(rig.use(3 * mib)); };
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) use_the_hole();
  });
  EXPECT_GE(rig.release_around(use_the_hole), 800 * mib);
}

TEST(UnaskedReleaseOfPages, WhatWasSetAsideInVainServesTheProgramAgain) {
  for (const bool by_a_look : {false, true}) {
    Rig rig;
    rig.free(rig.use(900 * mib));
    if (by_a_look) {
      rig.runtime->reclaimer().held_up_launches = 1;
      Moment now = Moment() + std::chrono::hours(1000);
      for (int look = 0; look < 4; ++look) {
        rig.free(rig.use(3 * mib));
        reclaim_unused(rig.allocator, now += std::chrono::hours(1), std::chrono::minutes(90));
      }
    } else {
      HeapLock(rig.allocator)->arenas.main.strategy->set_aside(gib);
    }
    rig.streams.finish_all();
    rig.allocate(800 * mib);
    EXPECT_EQ(rig.held(), 900 * mib);
  }
}

TEST(UnaskedReleaseOfPages, ALookProvesNoFreeSinceTheLookBefore) {
  Rig rig;
  StreamHandle other = rig.streams.create_stream();
  Moment now = Moment() + std::chrono::hours(1000);
  const auto look = [&] {
    reclaim_unused(rig.allocator, now += std::chrono::minutes(1), std::chrono::minutes(24));
  };
  void* temporary = rig.allocate(64 * mib);
  void* pending = rig.use(kib);
  record_stream(rig.allocator, pending, other);
  rig.allocator.try_free_device_synced(pending);
  look();
  rig.allocator.try_free_device_synced(temporary);
  look();
  rig.streams.finish_all();
  rig.launch(temporary, 64 * mib, nullptr);
  rig.streams.set_stalled(nullptr, true);
  EXPECT_NE(rig.allocate(64 * mib, other), temporary);
  rig.streams.set_stalled(nullptr, false);
  rig.streams.destroy_stream(other);
}

TEST(UnaskedReleaseOfPages, AMoveKeepsAllThatIsFreedDuringItsGrace) {
  SpillingRig rig;
  rig.watch();
  const Span temporary = rig.filled(8 * mib);
  const Span other = rig.filled(2 * mib);
  std::atomic<int>& held_up = rig.runtime->reclaimer().held_up_launches;
  ++held_up;
  auto move = std::async(std::launch::async,
                         [&] { rig.runtime->spilling.make_way_for_neighbour(0, gib, {}); });
  wait_until([&] { return HeapLock(rig.allocator)->observers.any(); });
  rig.drop(temporary);
  rig.allocate(kib);
  rig.run({other});
  --held_up;
  move.get();
  EXPECT_TRUE(rig.is_whole(temporary));
}

TEST(UnaskedReleaseOfPages, NoMoveComesAheadOfALaunchThatIsHeldUp) {
  SpillingRig rig;
  rig.watch();
  const Span temporary = rig.filled(64 * mib);
  rig.drop(temporary);
  std::atomic<int>& held_up = rig.runtime->reclaimer().held_up_launches;
  ++held_up;
  EXPECT_EQ(rig.runtime->spilling.make_way_for_neighbour(0, gib, {}).gone, 0);
  rig.run({temporary});
  --held_up;
  EXPECT_GE(rig.runtime->spilling.make_way_for_neighbour(0, gib, {}).held, 64 * mib);
}

TEST(UnaskedReleaseOfPages, IdleReclaimWaitsForALaunchThatIsHeldUp) {
  Rig rig({}, with_segments);
  rig.free(rig.use(512 * mib));
  constexpr std::chrono::minutes period(24);
  Moment now = Moment() + std::chrono::hours(1000);
  const auto look_beside = [&](int held_up) {
    void* temporary = rig.allocate(5 * mib);
    rig.free(temporary);
    rig.runtime->reclaimer().held_up_launches = held_up;
    reclaim_unused(rig.allocator, now += period / 2, period);
    if (held_up > 0) rig.launch(temporary, 5 * mib, nullptr);
    rig.streams.finish_all();
  };
  for (int look = 0; look < 6; ++look) look_beside(1);
  EXPECT_EQ(rig.held(), 512 * mib);
  for (int look = 0; look < 6; ++look) look_beside(0);
  EXPECT_LT(rig.held(), 512 * mib);
}

TEST(UnaskedReleaseOfPages, AnExaminedLaunchCountsAsHeldUpUntilItIsQueued) {
  SpillingRig rig;
  const std::atomic<int>& held_up = rig.runtime->reclaimer().held_up_launches;
  {
    spilling::Spilling::Pass pass(rig.runtime->spilling);
    EXPECT_EQ(held_up, 0);
    pass.announce({});
    EXPECT_EQ(held_up, 1);
  }
  EXPECT_EQ(held_up, 0);
}

}  // namespace
}  // namespace snug
