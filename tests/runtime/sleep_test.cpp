#include <thread>

#include "support/rig.hpp"

namespace snug {
namespace {

// A tagged pool with small, large and lent buffers, and a second one with a graph.
struct SleepRig : Rig {
  explicit SleepRig(const sim::Options& options = {}) : Rig(options) {
    std::vector<void*> holes;
    for (int i = 0; i < 3; ++i) {
      holes.push_back(use_in(pool, 12 * mib));
      for (const std::size_t size : {std::size_t{700}, 300 * kib, (7 * mib) + 1}) keep(size);
    }
    for (void* hole : holes) free(hole);
    keep(26 * mib);
    capture(graph_pool, {stream},
            [&] { free(scratch = allocator.allocate(130 * mib, stream), stream); });
  }

  void keep(std::size_t size) {
    buffers.emplace_back(use_in(pool, size), size);
    stamp(buffers.back().first, size, static_cast<std::uint8_t>(buffers.size()));
  }

  bool whole() {
    std::uint8_t seed = 0;
    launch(scratch, 130 * mib, nullptr);
    return std::ranges::all_of(
        buffers, [&](const auto& buffer) { return stamped(buffer.first, buffer.second, ++seed); });
  }

  void sleep(bool keep_contents = true) { runtime->sleeping.sleep("model", keep_contents); }
  void wake() { runtime->sleeping.wake("model"); }
  TagInfo info() { return runtime->sleeping.info("model"); }

  const PoolId pool = new_pool({.tag = "model"});
  const PoolId graph_pool = new_pool({.tag = "model"});
  StreamHandle stream = attached_stream();
  std::vector<std::pair<void*, std::size_t>> buffers;
  void* scratch = nullptr;
};

TEST(Sleep, GivesEveryPageBackAndBringsTheContentsBack) {
  SleepRig rig;
  ASSERT_EQ(rig.allocator.stats().counts.loans, 1);
  const std::size_t live = rig.info().live;
  for (int night = 0; night < 2; ++night) {
    rig.launch(rig.scratch, 130 * mib, rig.streams.create_stream());
    rig.sleep();
    rig.sleep();
    verify(*HeapLock(rig.allocator));
    EXPECT_EQ(rig.outstanding().page_bytes, 0);
    EXPECT_EQ(rig.allocator.stats().live.all.current(), 0);
    EXPECT_TRUE(rig.info().asleep);
    EXPECT_EQ(rig.info().live, live);
    EXPECT_LT(rig.info().saved, live + mib);
    trim(rig.allocator, 0);
    rig.wake();
    rig.wake();
    EXPECT_TRUE(rig.whole());
    EXPECT_EQ(rig.allocator.stats().live.all.current(), live);
  }
  EXPECT_EQ(rig.runtime->heaps.at(0, Kind::pinned).stats().pieces.all.added(), 1);
}

TEST(Sleep, WorksOnTheHost) {
  Instance runtime({.backend = "host"});
  const PoolId pool = runtime.pools().add({.tag = "model"});
  auto* bytes =
      static_cast<char*>(runtime.heaps.at(0).allocate(5 * mib, nullptr, 1, false, {pool}));
  std::fill_n(bytes, 5 * mib, 7);
  runtime.sleeping.sleep("model", true);
  EXPECT_EQ(runtime.heaps.at(0).stats().held.all.current(), 0);
  runtime.sleeping.wake("model");
  EXPECT_EQ(std::count(bytes, bytes + (5 * mib), 7), 5 * mib);
}

TEST(Sleep, MayDropTheContents) {
  SleepRig rig;
  rig.sleep(false);
  EXPECT_EQ(rig.info().saved + rig.held(), 0);
  rig.wake();
  EXPECT_FALSE(rig.whole());
  EXPECT_EQ(rig.device.memory(Kind::pinned).outstanding().page_bytes, 0);
}

TEST(Sleep, MayKeepWhatAGraphHasFreed) {
  for (const int variant : {0, 1, 2}) {
    const bool keep_freed = variant != 0;
    const bool keep_contents = variant != 2;
    SleepRig rig;
    void* held = rig.use_in(rig.pool, 5 * mib);
    rig.stamp(held, 5 * mib, 98);
    rig.capture(rig.graph_pool, {rig.stream}, [&] { rig.free(held, rig.stream); });
    const std::size_t live = rig.info().live;
    rig.stamp(rig.scratch, 130 * mib, 99);
    rig.runtime->sleeping.sleep("model", keep_contents, {.freed = keep_freed});
    EXPECT_LT(rig.info().saved, (keep_contents ? live : 0) + (170 * mib));
    rig.wake();
    EXPECT_EQ(rig.stamped(rig.scratch, 130 * mib, 99), keep_freed);
    EXPECT_TRUE(rig.stamped(held, 5 * mib, 98));
    EXPECT_EQ(rig.whole(), keep_contents);
  }
}

TEST(Sleep, MayBringTheCacheBackIfThereIsRoom) {
  SleepRig rig({.capacity = 512 * mib});
  rig.free(rig.use_in(rig.pool, 200 * mib));
  const std::size_t held = rig.info().held;
  rig.runtime->sleeping.sleep("model", true, {.cache = true});
  EXPECT_EQ(rig.info().held, 0);
  rig.wake();
  EXPECT_EQ(rig.info().held, held);
  rig.runtime->sleeping.sleep("model", true, {.cache = true});
  rig.use(200 * mib);
  rig.wake();
  EXPECT_LT(rig.info().held, held - (150 * mib));
  EXPECT_TRUE(rig.whole());
}

using Step = void (SleepingPools::*)(std::string_view, const SleepingPools::Lister&);

bool lists_its_buffers(SleepRig& rig, Step step) {
  std::vector<std::pair<void*, std::size_t>> found;
  (rig.runtime->sleeping.*step)("model", [&](const HeapLock& /*heap*/) -> Observer {
    return [&](const HeapEvent& event) {
      found.emplace_back(to_pointer(event.span.address), event.block->requested);
    };
  });
  return std::ranges::is_permutation(found, rig.buffers);
}

TEST(Sleep, DescribesTheLiveBuffersOfOneTagAsleepOrNot) {
  SleepRig rig;
  rig.use(mib);
  rig.use_in(rig.new_pool({.tag = "other"}), mib);
  EXPECT_TRUE(lists_its_buffers(rig, &SleepingPools::describe));
  rig.sleep();
  EXPECT_TRUE(lists_its_buffers(rig, &SleepingPools::describe));
}

TEST(Sleep, HalfwayItHasItsMemoryAndRefusesAllocations) {
  SleepRig rig;
  const auto is_halfway_after = [&](Step step) {
    return lists_its_buffers(rig, step) && rig.whole() &&
           fails(Cause::invalid_argument, "asleep", [&] { rig.use_in(rig.pool, mib); });
  };
  rig.capture(rig.graph_pool, {rig.stream}, [&] {
    EXPECT_TRUE(fails(Cause::unsupported, "being captured",
                      [&] { lists_its_buffers(rig, &SleepingPools::begin_sleep); }));
  });
  EXPECT_TRUE(is_halfway_after(&SleepingPools::begin_sleep));
  rig.wake();
  rig.keep(mib);
  EXPECT_TRUE(is_halfway_after(&SleepingPools::begin_sleep));
  for (int round = 0; round < 2; ++round) {
    rig.sleep();
    EXPECT_EQ(rig.info().held, 0);
    EXPECT_TRUE(is_halfway_after(&SleepingPools::begin_wake));
  }
  rig.wake();
  rig.keep(mib);
  EXPECT_TRUE(rig.whole());
}

Observer ignoring(const HeapLock& /*heap*/) {
  return [](const HeapEvent& /*event*/) {};
}

TEST(Sleep, AHalfThatFoundNoPoolDoesNotStopALaterSleep) {
  Rig rig;
  SleepingPools& sleeping = rig.runtime->sleeping;
  const PoolId unused = rig.new_pool({.tag = "model"});
  sleeping.begin_sleep("model", ignoring);
  rig.runtime->graphs.release_pool(unused);
  sleeping.wake("model");
  rig.use_in(rig.new_pool({.tag = "model"}), mib);
  sleeping.begin_wake("model", ignoring);
  sleeping.sleep("model", true);
  EXPECT_EQ(sleeping.info("model").held, 0);
}

TEST(Sleep, ASecondHalfThatCannotBeUndoneCanBeTriedAgain) {
  SleepRig rig;
  rig.runtime->sleeping.begin_sleep("model", ignoring);
  rig.machine->inject(sim::Call::unmap, 3);
  rig.machine->inject(sim::Call::create_page, 0);
  EXPECT_THROW(rig.sleep(), Failure);
  rig.machine->cancel_injections();
  rig.sleep();
  EXPECT_EQ(rig.info().held, 0);
  rig.wake();
  EXPECT_TRUE(rig.whole());
}

TEST(Sleep, APoolThatComesHalfwayStaysAwake) {
  for (const bool is_first : {true, false}) {
    Rig rig;
    const PoolId early = rig.new_pool({.tag = "model"});
    if (!is_first) rig.use_in(early, mib);
    rig.runtime->sleeping.begin_sleep("model", ignoring);
    void* late = rig.use_in(rig.new_pool({.tag = "model"}), mib);
    rig.stamp(late, mib, 7);
    rig.runtime->sleeping.sleep("model", false);
    EXPECT_TRUE(rig.stamped(late, mib, 7));
    rig.runtime->sleeping.sleep("model", false);
    EXPECT_EQ(rig.runtime->sleeping.info("model").held, 0);
  }
}

TEST(Sleep, TheDefaultPoolServesTheThreadsThatHaveNotChosen) {
  Rig rig;
  Pools& pools = rig.runtime->pools();
  const PoolId usual = rig.new_pool({.tag = "usual"});
  const PoolId at_first = pools.use(rig.new_pool());
  pools.set_default(usual);
  rig.use(256);
  pools.use(at_first);
  rig.use(512);
  std::thread([&] { rig.use(1024); }).join();
  const PoolId before = pools.use(Pools::declined);
  rig.use(2048);
  pools.use(usual);
  const PoolId other = rig.new_pool();
  pools.set_default(other);
  rig.use(4096);
  pools.use(before);
  rig.use(8192);
  rig.runtime->graphs.release_pool(other);
  rig.use(16384);
  EXPECT_EQ(rig.runtime->sleeping.info("usual").live, 512 + 1024 + 4096);
  EXPECT_TRUE(fails(Cause::invalid_argument, "no pool", [&] { pools.set_default(other); }));
}

TEST(Sleep, AWakeThatRunsShortLeavesItAsleepAndWhole) {
  SleepRig rig({.capacity = 256 * mib});
  rig.sleep();
  void* rival = rig.use(100 * mib);
  EXPECT_TRUE(fails(Cause::out_of_memory, "out of memory", [&] { rig.wake(); }));
  EXPECT_TRUE(rig.info().asleep);
  EXPECT_EQ(rig.info().held, 0);
  rig.free(rival);
  rig.wake();
  EXPECT_TRUE(rig.whole());
}

TEST(Sleep, RefusesAllocationsButTakesFreesAndReleases) {
  SleepRig rig;
  rig.sleep();
  EXPECT_TRUE(fails(Cause::invalid_argument, "wake 'model'", [&] { rig.use_in(rig.pool, 1); }));
  rig.free(rig.buffers.back().first);
  rig.buffers.pop_back();
  rig.runtime->graphs.release_pool(rig.pool);
  trim(rig.allocator, 0);
  verify(*HeapLock(rig.allocator));
  rig.wake();
  EXPECT_TRUE(rig.whole());
  rig.sleep();
  rig.runtime->graphs.release_pool(rig.graph_pool);
  for (const auto& buffer : rig.buffers) rig.free(buffer.first);
  trim(rig.allocator, 0);
  rig.wake();
  EXPECT_EQ(rig.outstanding(), sim::Outstanding());
}

TEST(Sleep, AWakeLeavesALaterArenaOfThePoolAlone) {
  Rig rig;
  const PoolId pool = rig.new_pool({.tag = "model"});
  void* old = rig.use_in(pool, 8 * mib);
  rig.stamp(old, 8 * mib, 1);
  rig.runtime->sleeping.sleep("model", true);
  rig.free(old);
  rig.machine->inject(std::nullopt, 0);
  EXPECT_THROW(rig.runtime->graphs.release_pool(pool), Failure);
  trim(rig.allocator, 0);
  void* later = rig.use_in(pool, 8 * mib);
  rig.stamp(later, 8 * mib, 2);
  rig.runtime->sleeping.wake("model");
  EXPECT_TRUE(rig.stamped(later, 8 * mib, 2));
  EXPECT_EQ(rig.allocator.stats().live.all.current(), 8 * mib);
}

TEST(Sleep, AWakeThatTheDriverRefusesTrimsAndTriesAgain) {
  SleepRig rig;
  rig.sleep();
  rig.free(rig.use(512 * mib));
  rig.streams.finish_all();
  rig.machine->inject(sim::Call::create_page, 2, Cause::out_of_memory);
  rig.wake();
  EXPECT_EQ(rig.held(), rig.info().held);
  EXPECT_TRUE(rig.whole());
}

TEST(Sleep, AWakeThatIsRefusedAgainDoesNotCopyUntilMoreIsFree) {
  SleepRig rig;
  rig.sleep();
  for (unsigned i = 0; i < 20; ++i)
    rig.machine->inject(sim::Call::create_page, i, Cause::out_of_memory);
  EXPECT_TRUE(fails(Cause::out_of_memory, "The driver refused", [&] { rig.wake(); }));
  EXPECT_EQ(rig.machine->cancel_injections(), 17);
  rig.wake();
  EXPECT_TRUE(rig.whole());
}

TEST(Sleep, AWakeWhoseWaitsFailUnmapsNothingUnderItsCopies) {
  for (unsigned failures = 1; failures <= 4; ++failures) {
    SleepRig rig;
    rig.sleep();
    for (unsigned i = 0; i < failures; ++i) rig.machine->inject(sim::Call::wait, i);
    EXPECT_THROW(rig.wake(), Failure);
    rig.machine->cancel_injections();
    rig.wake();
    EXPECT_TRUE(rig.whole());
  }
}

TEST(Sleep, AWakeOfTwoPoolsSaysWhatBothLack) {
  for (const auto& [taken, advice] :
       {std::pair(100 * mib, "Free 44.00"), {200 * mib, "Free 144.00"}}) {
    Rig rig({.capacity = 256 * mib});
    for (int i = 0; i < 2; ++i) rig.use_in(rig.new_pool({.tag = "model"}), 100 * mib);
    rig.runtime->sleeping.sleep("model", true);
    rig.use(taken);
    EXPECT_TRUE(fails(Cause::out_of_memory, advice, [&] { rig.runtime->sleeping.wake("model"); }));
  }
}

TEST(Sleep, AWakeWaitsForNoStreamIfIdleCacheWillDo) {
  Rig rig({.capacity = 256 * mib});
  rig.use_in(rig.new_pool({.tag = "model"}), 64 * mib);
  rig.runtime->sleeping.sleep("model", true);
  StreamHandle stream = rig.streams.create_stream();
  void* idle = rig.allocate(200 * mib);
  void* busy = rig.use(16 * mib, stream);
  rig.free(idle);
  rig.free(busy, stream);
  const Event work(rig.streams);
  rig.streams.record(work.handle(), stream);
  rig.runtime->sleeping.wake("model");
  EXPECT_FALSE(rig.streams.query(work.handle()));
}

TEST(Sleep, WhatCannotSleepStaysAwake) {
  SleepRig rig;
  rig.capture(rig.new_pool(), {}, [&] {
    EXPECT_TRUE(fails(Cause::unsupported, "being captured", [&] { rig.sleep(); }));
  });
  set_hard_limit(rig.runtime->heaps.at(0, Kind::pinned), mib);
  EXPECT_TRUE(fails(Cause::out_of_memory, "pinned_limit", [&] { rig.sleep(); }));
  rig.use_in(rig.new_pool({.tag = "model", .strategy = StrategyName::segments}), 1);
  EXPECT_TRUE(fails(Cause::unsupported, "only the paged", [&] { rig.sleep(); }));
  EXPECT_TRUE(fails(Cause::invalid_argument, "no pool has the tag 'modle'",
                    [&] { rig.runtime->sleeping.sleep("modle", true); }));
  rig.use_in(rig.new_pool({.tag = "registered", .pin = Pin::pages}), 1);
  EXPECT_TRUE(fails(Cause::invalid_argument, "SNUG_KEEP_PAGES",
                    [&] { rig.runtime->sleeping.sleep("registered", true); }));
  EXPECT_FALSE(rig.info().asleep);
  EXPECT_TRUE(rig.whole());
}

TEST(Sleep, SmallPagesComeBackAsFewerLargeOnes) {
  SleepRig rig;
  for (int i = 0; i < 40; ++i) rig.keep(mib);
  trim(rig.allocator, 0);
  const Stats before = rig.allocator.stats();
  rig.sleep();
  rig.wake();
  EXPECT_TRUE(rig.whole());
  EXPECT_EQ(rig.held(), before.held.all.current());
  EXPECT_LT(rig.allocator.stats().pieces.by_zone[Zone::small].current() * 3,
            before.pieces.by_zone[Zone::small].current());
}

TEST(Sleep, AWakeThatLacksMemoryAsksThePressureHooks) {
  constexpr std::size_t size = 128 * mib;
  Rig rig({.capacity = size + (size / 2)});
  void* weights = rig.use_in(rig.new_pool({.tag = "model"}), size);
  rig.stamp(weights, size, 3);
  rig.runtime->sleeping.sleep("model", true);
  void* cache = rig.use(size);
  rig.runtime->hooks().add([&](int /*device*/, std::size_t wanted) {
    EXPECT_EQ(wanted, size);
    EXPECT_THROW(rig.runtime->sleeping.wake("model"), Failure);
    rig.free(std::exchange(cache, nullptr));
  });
  rig.runtime->sleeping.wake("model");
  EXPECT_EQ(cache, nullptr);
  EXPECT_TRUE(rig.stamped(weights, size, 3));
}

TEST(Sleep, Case32OnlyThePagesOfLiveBuffersComeBack) {
  Rig rig({}, {.hard_limit = 600 * mib});
  const PoolId pool = rig.new_pool({.tag = "model"});
  void* before = rig.use_in(pool, 3 * mib);
  void* dropped = rig.use_in(pool, 400 * mib);
  void* after = rig.use_in(pool, 50 * mib);
  rig.stamp(before, 3 * mib, 1);
  rig.stamp(after, 50 * mib, 2);
  rig.runtime->sleeping.sleep("model", true);
  rig.runtime->free_device_synced(dropped);
  rig.use(500 * mib);
  rig.runtime->sleeping.wake("model");
  EXPECT_TRUE(rig.stamped(before, 3 * mib, 1));
  EXPECT_TRUE(rig.stamped(after, 50 * mib, 2));

  LockedHeap& pinned = rig.runtime->heaps.at(0, Kind::pinned);
  EXPECT_GE(pinned.stats().held.all.current(), 453 * mib);
  rig.runtime->sleeping.release_copies();
  EXPECT_EQ(pinned.stats().held.all.current(), 0);
}

TEST(Sleep, Case33ARollbackCountsWiredBytesOnce) {
  for (std::uint64_t after = 0; after < 4; ++after) {
    SleepRig rig({.wirable = gib});
    HeapLock(rig.allocator).memory().set_wired_limit(gib);
    rig.machine->inject(sim::Call::unmap, after);
    EXPECT_TRUE(fails(Cause::driver, "injected", [&] { rig.sleep(); }));
    const std::size_t wired = HeapLock(rig.allocator).memory().wired();
    EXPECT_GT(wired, 0);
    HeapLock(rig.allocator).memory().set_wired_limit(0);
    EXPECT_EQ(HeapLock(rig.allocator).memory().wired(), 0);
    HeapLock(rig.allocator).memory().set_wired_limit(gib);
    EXPECT_EQ(HeapLock(rig.allocator).memory().wired(), wired);
  }
}

TEST(Sleep, Case31AfterAFaultOneMessageNamesThePool) {
  SleepRig rig;
  rig.sleep();
  testing::internal::CaptureStderr();
  rig.runtime->sleeping.at_exit();
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  for (const bool first : {true, false}) {
    rig.machine->inject(sim::Call::create_event, 0);
    testing::internal::CaptureStderr();
    rig.runtime->sleeping.at_exit();
    const std::string said = testing::internal::GetCapturedStderr();
    EXPECT_EQ(said.find("failed while 'model' slept") != std::string::npos, first) << said;
  }
  rig.wake();
}

}  // namespace
}  // namespace snug
