// When pages move between the device and the host, and when they must not.
#include "support/spilling_rig.hpp"

namespace snug {
namespace {

// Either buffer fits the device, and `late` lies mostly on the host.
struct TwoBuffers : SpillingRig {
  explicit TwoBuffers(bool watched = true, const sim::Options& options = {.capacity = card})
      : SpillingRig(options) {
    if (watched) watch();
  }

  bool are_whole() { return is_whole(early) && is_whole(late); }

  StreamHandle stalled_stream() {
    StreamHandle stream = streams.create_stream();
    streams.set_stalled(stream, true);
    run({early}, stream);
    return stream;
  }

  Span early = filled(192 * mib);
  Span late = filled(192 * mib);
};

// Launches until the fast path is open again, and returns how often.
std::size_t launches_until_back(SpillingRig& rig, Span buffer) {
  std::size_t launches = 0;
  for (; HeapLock(rig.allocator)->observers.any() && launches < 100 * spilling::least_calm;
       ++launches)
    rig.run({buffer});
  return launches;
}

TEST(Moves, BringInWhatALaunchNames) {
  TwoBuffers rig;
  for (const Span buffer : {rig.late, rig.early}) {
    ASSERT_GT(rig.on_host(buffer), 0);
    rig.run({buffer});
    EXPECT_EQ(rig.on_host(buffer), 0);
  }
  EXPECT_TRUE(rig.are_whole());
  EXPECT_EQ(rig.counts().moves, 2);
  EXPECT_GE(rig.counts().moved_in, 256 * mib);
  EXPECT_GE(rig.counts().moved_out, 256 * mib);
}

TEST(Moves, AreNotMadeForACopyThatCrossesTheLinkAnyway) {
  TwoBuffers rig;
  rig.run({rig.late}, nullptr, Launch::Kind::transfer);
  EXPECT_EQ(rig.counts().moves, 0);
}

TEST(Moves, AreMadeOnRequestWithoutLaunches) {
  TwoBuffers rig(/*watched=*/false);
  for (const Span buffer : {rig.late, rig.early}) {
    rig.device.launch(nullptr, buffer.address, buffer.size);
    rig.make_resident(buffer);
    EXPECT_EQ(rig.on_host(buffer), 0);
  }
  rig.drop(rig.early);
  rig.make_resident(rig.late);
  EXPECT_EQ(rig.on_host(rig.late), 0);
  EXPECT_TRUE(rig.is_whole(rig.late));
  EXPECT_TRUE(
      fails(Cause::invalid_pointer, "in no live buffer", [&] { rig.make_resident(rig.early); }));
}

TEST(Moves, WaitForAnOldDriversLastWaitForTheDevice) {
  TwoBuffers rig(/*watched=*/false, {.capacity = SpillingRig::card, .device_events = false});
  StreamHandle stream = rig.streams.create_stream();
  rig.device.launch(stream, rig.early.address, rig.early.size);
  const Event stand_in(rig.streams);
  ASSERT_TRUE(rig.streams.try_record_device(stand_in.handle()));
  rig.streams.set_stalled(stream, true);
  EXPECT_TRUE(fails(Cause::unsupported, "did not finish", [&] { rig.make_resident(rig.late); }));
  rig.streams.set_stalled(stream, false);
  rig.make_resident(rig.late);
  EXPECT_EQ(rig.on_host(rig.late), 0);
}

TEST(Moves, TimeOutOnceBehindAStalledStreamAndThenResume) {
  TwoBuffers rig;
  StreamHandle stalled = rig.stalled_stream();
  rig.run({rig.late});
  const std::uint64_t waits = rig.machine->calls(sim::Call::wait_until);
  for (int i = 0; i < 10; ++i) rig.run({rig.late});
  EXPECT_EQ(rig.machine->calls(sim::Call::wait_until), waits);
  EXPECT_EQ(rig.counts().moves_timed_out, 1);
  EXPECT_EQ(rig.counts().moves, 0);

  rig.streams.finish(stalled);
  rig.streams.finish(nullptr);
  rig.run({rig.late});
  EXPECT_EQ(rig.on_host(rig.late), 0);
  EXPECT_TRUE(rig.are_whole());
}

TEST(Moves, AreNotMadeDuringACapture) {
  TwoBuffers rig;
  rig.capture(rig.new_pool(), {rig.streams.create_stream()}, [&] {
    rig.run({rig.late});
    EXPECT_TRUE(fails(Cause::unsupported, "being captured", [&] { rig.make_resident(rig.late); }));
  });
  EXPECT_EQ(rig.counts().moves, 0);
  rig.run({rig.late});
  EXPECT_EQ(rig.on_host(rig.late), 0);
}

TEST(Moves, EndOnceAPeerCanReachThePages) {
  TwoBuffers rig(/*watched=*/true, {.devices = 2, .capacity = SpillingRig::card});
  ASSERT_TRUE(enable_peer_access(*rig.runtime, 1, 0));
  testing::internal::CaptureStderr();
  rig.run({rig.late});
  rig.make_resident(rig.late);
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            "snugalloc: the spilled pages of sim device 0 stay where they are: another device can "
            "reach them\n");
  EXPECT_EQ(rig.counts().moves, 0);
  rig.machine->require_reachable(1, rig.late.address, rig.late.size);
}

TEST(Moves, LeaveExposedPagesWhereTheyAre) {
  TwoBuffers rig;
  spilling::Spilling::expose(rig.allocator, {rig.early.address, 1});
  rig.run({rig.late});
  EXPECT_EQ(rig.on_host(rig.early), 0);
}

TEST(Moves, TakeAPoolThatSpillsFirstAndNeverOneThatStays) {
  SpillingRig rig;
  const Span stays = rig.filled(64 * mib, rig.new_pool({.spill = Spill::never}));
  const Span usual = rig.filled(96 * mib);
  const Span first = rig.filled(96 * mib, rig.new_pool({.spill = Spill::first}));
  const Span wanted = rig.filled(64 * mib);
  rig.run({first});
  rig.run({wanted});
  EXPECT_EQ(rig.on_host(wanted) + rig.on_host(usual), 0);
  EXPECT_GE(rig.on_host(first), wanted.size);
  rig.run({rig.filled(SpillingRig::card)});
  EXPECT_EQ(rig.on_host(stays), 0);
}

bool passes_quickly(SpillingRig& rig) {
  return spilling::Spilling::QuickPass(rig.runtime->spilling).holds();
}

TEST(Moves, LeaveLaunchesAloneOnlyWhileTheJobFits) {
  SpillingRig rig;
  const Span first = rig.filled(192 * mib);
  EXPECT_FALSE(passes_quickly(rig));  // The first launch has to say that all are seen.
  rig.watch();
  const spilling::Time before = rig.runtime->spilling.launches();
  EXPECT_TRUE(passes_quickly(rig));
  EXPECT_EQ(rig.runtime->spilling.launches(), before + 1);
  const Span second = rig.filled(192 * mib);
  EXPECT_FALSE(passes_quickly(rig));
  rig.drop(second);
  launches_until_back(rig, first);
  EXPECT_TRUE(passes_quickly(rig));
}

TEST(Moves, NoLaunchIsQuickWhileARecordingRuns) {
  SpillingRig rig;
  rig.watch();
  rig.runtime->recording.start("/dev/null", recording::Recording::Creation::at_once);
  EXPECT_FALSE(passes_quickly(rig));
}

TEST(Moves, NoLaunchIsQuickWhileAddressesAreUnmappedAlthoughNothingHasSpilled) {
  SpillingRig rig;
  rig.watch();
  const std::array buffers{rig.filled(4 * mib), rig.filled(4 * mib)};
  // Their pages move as one. The first is unmapped, the second is not, and the first stays so.
  rig.machine->inject(sim::Call::unmap, 1);
  for (std::uint64_t call = 1; call < 3; ++call) rig.machine->inject(sim::Call::map, call);
  EXPECT_FALSE(rig.runtime->spilling.make_way(0, SpillingRig::card));
  ASSERT_FALSE(HeapLock(rig.allocator)->observers.any());
  EXPECT_FALSE(passes_quickly(rig));
  rig.run({});
  EXPECT_TRUE(passes_quickly(rig));
  EXPECT_TRUE(rig.is_whole(buffers[0]) && rig.is_whole(buffers[1]));
}

TEST(Moves, AQuickLaunchKeepsTheGateFromClosingAndStaysOutOfAClosedOne) {
  spilling::WorkGate gate;
  ASSERT_TRUE(gate.try_enter());
  EXPECT_FALSE(gate.close(Deadline::clock::now()));
  gate.leave();
  ASSERT_TRUE(gate.close(Deadline::clock::now()));
  EXPECT_FALSE(gate.try_enter());
  EXPECT_TRUE(gate.is_empty());
  gate.open();
}

TEST(Moves, LookForANewObstacleFirst) {
  static const char* obstacle = nullptr;
  for (const bool asked_for : {false, true}) {
    TwoBuffers rig;
    obstacle = nullptr;
    rig.runtime->spilling.watch([] { return obstacle; });
    rig.runtime->spilling.look_with([] { obstacle = "a network"; });
    const std::uint64_t before = rig.counts().moves;
    if (asked_for) {
      EXPECT_TRUE(fails(Cause::unsupported, "a network", [&] { rig.make_resident(rig.late); }));
    } else {
      rig.run({rig.late});
    }
    EXPECT_EQ(rig.counts().moves, before);
  }
}

TEST(Moves, MakeWayForOthers) {
  SpillingRig rig;
  const Span buffer = rig.filled(SpillingRig::card);
  EXPECT_FALSE(rig.runtime->spilling.make_way(0, 100 * mib));  // Launches may be passing it by.
  rig.watch();
  EXPECT_TRUE(rig.runtime->spilling.make_way(0, 100 * mib));
  EXPECT_GE(rig.device.memory().info().free, 100 * mib);
  EXPECT_TRUE(rig.is_whole(buffer));
}

TEST(Moves, MakeWayForAPoolThatStaysAsItGrowsOrWakes) {
  TwoBuffers rig;
  const Span stays = rig.filled(8 * mib, rig.new_pool({.tag = "night", .spill = Spill::never}));
  rig.runtime->sleeping.sleep("night", /*keep_contents=*/true);
  const std::size_t rest = rig.device.memory().info().free;
  const PageHandle of_others = rig.device.memory().create_page(rest);
  rig.runtime->sleeping.wake("night");
  rig.device.memory().release_page(of_others, rest);
  EXPECT_EQ(rig.on_host(stays), 0);
  EXPECT_TRUE(rig.is_whole(stays) && rig.are_whole());
}

TEST(Moves, KeepTheBytesOfAFreedTemporaryThatTheLaunchNames) {
  TwoBuffers rig;
  rig.drop(rig.early);
  rig.run({rig.early, rig.late});
  EXPECT_EQ(rig.on_host(rig.late), 0);
  EXPECT_TRUE(rig.are_whole());
}

TEST(Moves, KeepTheBytesOfWhatWasFreedSinceTheLastAllocation) {
  TwoBuffers rig;
  rig.drop(rig.early);
  rig.run({rig.late});
  EXPECT_EQ(rig.on_host(rig.late), 0);
  EXPECT_TRUE(rig.are_whole());
}

TEST(Moves, ForAnAllocationKeepTheBytesOfWhatWasFreedSinceTheLastLaunch) {
  SpillingRig rig;
  rig.watch();
  const Span first = rig.filled(64 * mib);
  const Span small = rig.filled(kib);
  rig.run({rig.filled(SpillingRig::card - (32 * mib))});
  const Span temporary = rig.filled(64 * mib);
  rig.run({temporary, small});
  rig.drop(temporary);
  rig.allocate(kib);
  EXPECT_TRUE(rig.runtime->spilling.make_way(0, SpillingRig::card));
  EXPECT_TRUE(rig.is_whole(temporary) && rig.is_whole(first));
}

TEST(Moves, AreNotNeededToGiveAPoolThatStaysTheCacheOfAHeapThatHasSpilled) {
  SpillingRig rig;
  const Span large = rig.filled(12 * SpillingRig::card);
  rig.drop(large);
  EXPECT_EQ(rig.on_host(rig.filled(32 * mib, rig.new_pool({.spill = Spill::never}))), 0);
}

TEST(Moves, KeepWhatAGraphHasLeftInFreeMemory) {
  SpillingRig rig;
  rig.watch();
  StreamHandle stream = rig.streams.create_stream();
  Span result{0, 192 * mib};
  rig.capture(rig.new_pool(), {stream}, [&] {
    result.address = to_address(rig.allocator.allocate(result.size, stream));
    rig.free(to_pointer(result.address), stream);
  });
  rig.stamp(to_pointer(result.address), result.size, SpillingRig::seed_of(result.address));
  rig.run({rig.filled(192 * mib)});
  EXPECT_GT(rig.on_host(result), 0);
  rig.run({result}, stream, Launch::Kind::graph);
  EXPECT_EQ(rig.on_host(result), 0);
  EXPECT_TRUE(rig.is_whole(result));
}

TEST(Moves, StopAtTheHostsLimitWithTheDataWhole) {
  SpillingRig rig({.capacity = SpillingRig::card}, {.spill = 128 * mib});
  rig.watch();
  const Span early = rig.filled(192 * mib);
  const Span late = rig.filled(192 * mib);
  rig.run({late});
  EXPECT_LE(rig.device.memory().take_peaks().host_page_bytes, 128 * mib);
  EXPECT_TRUE(fails(Cause::out_of_memory, "Raise the spill setting", [&] { rig.allocate(mib); }));
  EXPECT_TRUE(rig.is_whole(early) && rig.is_whole(late));
}

TEST(Moves, AreNotTriedAtEveryLaunchWhileBothSidesAreFull) {
  SpillingRig rig({.capacity = SpillingRig::card, .host_capacity = 128 * mib});
  rig.filled(192 * mib);
  const Span late = rig.filled(192 * mib);
  rig.run({late});
  const std::uint64_t waits = rig.machine->calls(sim::Call::wait_until);
  for (int i = 0; i < 100; ++i) rig.run({late});
  EXPECT_EQ(rig.machine->calls(sim::Call::wait_until), waits);
  EXPECT_EQ(rig.counts().moves, 0);
}

TEST(Moves, ARequestThatTheHostRefusesLeavesNoHostMemoryLocked) {
  SpillingRig rig({.capacity = SpillingRig::card, .host_capacity = 128 * mib});
  EXPECT_TRUE(fails(Cause::out_of_memory, "Free memory on the host", [&] { rig.allocate(gib); }));
  EXPECT_EQ(rig.outstanding().host_page_bytes, 0);
}

TEST(Moves, AHeapThatCannotStartGivesBackThePageThatItTried) {
  const auto machine = std::make_shared<sim::SimBackend>();
  Instance runtime(machine, {.spill = gib});
  for (const std::uint64_t call : {0U, 1U}) machine->inject(sim::Call::release_page, call);
  EXPECT_TRUE(fails(Cause::unsupported, "injected", [&] { runtime.heaps.at(0); }));
  EXPECT_EQ(machine->device(0).memory().outstanding(), sim::Outstanding());
}

TEST(Moves, ThatLeaveAddressesUnmappedStopLaunchesUntilTheyAreMended) {
  TwoBuffers rig;
  // After the windows of the first three pages that go out.
  for (std::uint64_t call = 3; call < 7; ++call) rig.machine->inject(sim::Call::map, call);
  EXPECT_TRUE(fails(Cause::driver, "injected", [&] { rig.make_resident(rig.late); }));
  EXPECT_TRUE(fails(Cause::driver, "with their contents whole", [&] { rig.run({}); }));
  rig.run({rig.early});
  EXPECT_TRUE(rig.are_whole());
  rig.make_resident(rig.late);
  EXPECT_EQ(rig.on_host(rig.late), 0);
}

TEST(Moves, ThatCannotMapKeepNoMemoryThatMappingMayNeed) {
  TwoBuffers rig;
  for (std::uint64_t call = 3; call < 7; ++call) rig.machine->inject(sim::Call::map, call);
  EXPECT_TRUE(fails(Cause::driver, "injected", [&] { rig.make_resident(rig.late); }));
  EXPECT_EQ(rig.outstanding().page_bytes, rig.allocator.stats().held.all.current());
  rig.machine->cancel_injections();
}

TEST(Moves, MendWhatTheLastHasLeftUnmappedBeforeTheyCopy) {
  TwoBuffers rig;
  for (std::uint64_t call = 3; call < 7; ++call) rig.machine->inject(sim::Call::map, call);
  EXPECT_TRUE(fails(Cause::driver, "injected", [&] { rig.make_resident(rig.late); }));
  rig.machine->cancel_injections();
  EXPECT_TRUE(rig.runtime->spilling.make_way(0, SpillingRig::card));
  EXPECT_TRUE(rig.are_whole());
}

TEST(Moves, ThatLeaveAddressesUnmappedRefuseTheWorkOfAPoolsOwnFunction) {
  TwoBuffers rig;
  for (std::uint64_t call = 3; call < 7; ++call) rig.machine->inject(sim::Call::map, call);
  EXPECT_TRUE(fails(Cause::driver, "injected", [&] { rig.make_resident(rig.late); }));
  rig.machine->cancel_injections();
  {
    const HeapLock heap(rig.allocator);
    const Callout callout(&rig.runtime->book, &rig.allocator.mutex());
    EXPECT_TRUE(fails(Cause::unsupported, "a pool's own function", [&] { rig.run({}); }));
  }
  rig.run({});
  EXPECT_TRUE(rig.are_whole());
}

// The failure scripts fail one call. Here the clean-up fails too, again and again.
TEST(Moves, SurviveAnyRunOfFailures) {
  for (const std::uint64_t run : {2U, 3U, 8U}) {
    for (std::uint64_t first = 0;; ++first) {
      SCOPED_TRACE(fmt::format("{} calls from number {}", run, first));
      SpillingRig rig({.capacity = 32 * mib});
      const Span early = rig.filled(32 * mib);
      const Span late = rig.filled(32 * mib);
      for (std::uint64_t i = 0; i < run; ++i) rig.machine->inject({}, first + i);
      testing::internal::CaptureStderr();
      report_on_failure([&] { rig.make_resident(late); });
      testing::internal::GetCapturedStderr();
      if (rig.machine->cancel_injections() == run) {
        EXPECT_EQ(rig.on_host(late), 0);
        break;
      }
      rig.run({});
      ASSERT_EQ(rig.held(), rig.outstanding().page_bytes);
      ASSERT_TRUE(rig.is_whole(early) && rig.is_whole(late));
      for (const sim::Call call : rig.machine->take_failed()) {
        if (call == sim::Call::destroy_event) ++rig.events_refused;
      }
    }
  }
}

TEST(ComingBack, OneRelapseDoesNotHideTheCalmsBetweenRarePeaks) {
  constexpr spilling::Time longest = spilling::calms_of_a_relapse * spilling::least_calm;
  spilling::Calm calm;
  calm.note_start(0, 1);
  calm.note_start(longest - 1, 1);
  EXPECT_FALSE(calm.has_lasted(longest + (2 * spilling::least_calm)));
  EXPECT_TRUE(calm.has_lasted(2 * longest));
}

TEST(ComingBack, ReturnsPagesAndTheFastPathAfterACalm) {
  TwoBuffers rig;
  const Span small = rig.filled(kib);
  rig.run({rig.late});
  rig.drop(rig.late);
  EXPECT_GE(launches_until_back(rig, small), spilling::least_calm / 2);
  EXPECT_EQ(rig.spilled(), 0);
  EXPECT_TRUE(rig.is_whole(rig.early));
  EXPECT_FALSE(rig.runtime->spilling.count_launch());
  trim(rig.allocator, 0);
  EXPECT_EQ(rig.outstanding().host_page_bytes, 0);
}

TEST(ComingBack, CallsNoFunctionOfAPoolsOwn) {
  SpillingRig rig;
  int releases = 0;
  Memory& memory = rig.device.memory();
  const Source source{[&](std::size_t size, int) { return to_pointer(memory.allocate(size)); },
                      [&](void* pointer, std::size_t size, int) {
                        ++releases;
                        memory.release(to_address(pointer), size);
                      }};
  const Span own = rig.filled(192 * mib, rig.new_pool({.source = source}));
  const Span spilled = rig.filled(128 * mib);
  const Span small = rig.filled(kib);
  rig.drop(own);
  for (spilling::Time i = 0; i < 2 * spilling::least_calm; ++i) rig.run({small});
  EXPECT_EQ(releases, 0);
  EXPECT_TRUE(rig.is_whole(spilled));
  trim(rig.allocator, 0);
  EXPECT_EQ(releases, 1);
}

TEST(ComingBack, TakesLongerAfterARelapse) {
  SpillingRig rig;
  const Span small = rig.filled(kib);
  const auto spike = [&] {
    rig.run({small});
    rig.drop(rig.filled(2 * SpillingRig::card));
    return launches_until_back(rig, small);
  };
  const std::size_t first = spike();
  EXPECT_GT(spike(), first);
  EXPECT_EQ(rig.spilled(), 0);
}

TEST(ComingBack, WaitsForALaunchThatNamesNoFreedTemporary) {
  SpillingRig rig;
  const Span filler = rig.filled(SpillingRig::card);
  const Span small = rig.filled(kib);
  const Span temporary = rig.filled(64 * mib);
  rig.watch();
  rig.drop(filler);
  rig.drop(temporary);
  for (spilling::Time i = 0; i < 2 * spilling::least_calm; ++i) rig.run({temporary});
  EXPECT_TRUE(rig.is_whole(temporary));
  EXPECT_LT(launches_until_back(rig, small), spilling::least_calm);
}

}  // namespace
}  // namespace snug
