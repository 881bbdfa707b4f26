// Overflow: what does not fit the device lies on host pages, and nothing moves unasked.
#include "support/spilling_rig.hpp"

namespace snug {
namespace {

TEST(Overflow, AJobThatFitsIsLaidOutAsWithoutIt) {
  const auto job = [](const Settings& settings) {
    SpillingRig rig({.capacity = gib}, settings);
    std::vector<Address> story;
    for (int step = 0; step < 3; ++step) {
      const std::vector<void*> kept = rig.checkerboard(12, 40 * mib);
      const Span joined = rig.filled(200 * mib);
      rig.run({joined});
      story.insert(story.end(), {joined.address, rig.held()});
      rig.drop(joined);
      for (void* pointer : kept) rig.free(pointer);
    }
    EXPECT_FALSE(rig.runtime->spilling.count_launch());
    EXPECT_FALSE(HeapLock(rig.allocator)->observers.any());
    EXPECT_EQ(rig.allocator.stats().spilled.peak(), 0);
    EXPECT_EQ(rig.outstanding().host_page_bytes, 0);
    story.insert(story.end(), {rig.counts().loans, rig.counts().moves, rig.counts().event_calls});
    return story;
  };
  EXPECT_EQ(job({.spill = gib}), job({}));
}

TEST(Overflow, BacksOnlyThePartThatDoesNotFit) {
  SpillingRig full_card;
  SpillingRig at_limit({}, {.hard_limit = SpillingRig::card, .spill = gib});
  for (SpillingRig* rig : {&full_card, &at_limit}) {
    const Span first = rig->filled(200 * mib);
    const Span second = rig->filled(200 * mib);
    EXPECT_EQ(rig->on_host(first), 0);
    EXPECT_GE(rig->on_host(second), 144 * mib);
    EXPECT_LT(rig->spilled(), (144 * mib) + tuning::largest_page);
    EXPECT_EQ(rig->spilled(), rig->outstanding().host_page_bytes);
    EXPECT_LE(rig->held(), SpillingRig::card);
    EXPECT_TRUE(rig->is_whole(first) && rig->is_whole(second));
  }
}

TEST(Overflow, ServesOneBufferThatIsLargerThanTheDevice) {
  SpillingRig rig;
  EXPECT_TRUE(rig.is_whole(rig.filled(3 * SpillingRig::card)));
}

TEST(Overflow, ComesAfterWaitingForFrees) {
  SpillingRig rig;
  StreamHandle other = rig.streams.create_stream();
  rig.free(rig.use(200 * mib, other), other);
  rig.use(200 * mib);
  EXPECT_EQ(rig.allocator.stats().spilled.peak(), 0);
}

TEST(Overflow, HostPagesGoOnceTheirBuffersAreFreedAndFinished) {
  SpillingRig rig;
  rig.allocate(kib);
  rig.filled(254 * mib);
  rig.free(rig.use(100 * mib));
  rig.allocate(kib);
  EXPECT_EQ(rig.spilled(), 100 * mib);
  rig.streams.finish_all();
  rig.allocate(kib);
  EXPECT_EQ(rig.spilled(), 0);
  EXPECT_FALSE(HeapLock(rig.allocator)->observers.any());
  trim(rig.allocator, 0);
  EXPECT_EQ(rig.outstanding().host_page_bytes, 0);
}

TEST(Overflow, FreeHostPagesDoNotServeABufferThatTheDeviceHasRoomFor) {
  SpillingRig rig;
  const PageHandle of_others = rig.device.memory().create_page(SpillingRig::card);
  Span buffer = rig.filled(100 * mib);
  rig.device.memory().release_page(of_others, SpillingRig::card);
  for (int step = 0; step < 2; ++step) {
    rig.drop(buffer);
    rig.streams.finish_all();
    buffer = rig.filled(100 * mib);
  }
  EXPECT_EQ(rig.on_host(buffer), 0);
}

TEST(Overflow, AtTheHostsLimitTheErrorIsOrdinaryAndTheDataWhole) {
  SpillingRig by_setting({.capacity = SpillingRig::card}, {.spill = 100 * mib});
  SpillingRig by_host({.capacity = SpillingRig::card, .host_capacity = 100 * mib});
  for (SpillingRig* rig : {&by_setting, &by_host}) {
    const Span kept = rig->filled(300 * mib);
    const std::size_t spilled = rig->spilled();
    EXPECT_TRUE(fails(Cause::out_of_memory, "may spill to the host, 44.00 MiB has",
                      [&] { rig->allocate(100 * mib); }));
    EXPECT_EQ(rig->spilled(), spilled);
    EXPECT_TRUE(rig->is_whole(rig->filled(20 * mib)) && rig->is_whole(kept));
  }
}

TEST(Overflow, IsOfferedByTheOutOfMemoryErrorWhereItWouldWork) {
  const auto offers = [](const Settings& settings, Kind kind) {
    Rig rig({.capacity = 64 * mib}, settings, kind);
    return static_cast<bool>(fails(Cause::out_of_memory, "--spill", [&] { rig.allocate(tib); }));
  };
  EXPECT_TRUE(offers({}, Kind::device));
  EXPECT_FALSE(offers({}, Kind::pinned));
  EXPECT_FALSE(offers(with_segments, Kind::device));
  EXPECT_FALSE(offers({.spill = gib}, Kind::device));
}

TEST(Overflow, SaysOnceThatItHasStarted) {
  SpillingRig rig;
  testing::internal::CaptureStderr();
  rig.filled(SpillingRig::card);
  for (int i = 0; i < 3; ++i) {
    rig.drop(rig.filled(64 * mib));
    trim(rig.allocator, 0);
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            "snugalloc: sim device 0 is full at 256.00 MiB; spilling up to 4.00 GiB to the host, "
            "which slows the job until it fits again\n");
}

TEST(Overflow, IsRefusedWhereHostPagesAreNotToBeHad) {
  EXPECT_TRUE(fails(Cause::unsupported, "cannot spill on the host backend",
                    [] { const Instance runtime(Settings{.backend = "host", .spill = gib}); }));
  EXPECT_TRUE(fails(Cause::unsupported, "it needs the paged strategy",
                    [] { const Rig rig({}, {.strategy = StrategyName::segments, .spill = gib}); }));
  EXPECT_TRUE(fails(Cause::unsupported, "does not map host memory",
                    [] { const SpillingRig rig({.host_capacity = 0}); }));
  EXPECT_TRUE(fails(Cause::unsupported, "cannot map a page at two addresses",
                    [] { const SpillingRig rig(without_aliases()); }));
}

TEST(Overflow, LeavesOutPoolsThatStayOnTheDevice) {
  SpillingRig rig;
  rig.filled(200 * mib);
  for (const Pool& pool : {Pool{.spill = Spill::never}, Pool{.pin = Pin::pages},
                           Pool{.strategy = StrategyName::segments}}) {
    EXPECT_TRUE(fails(Cause::out_of_memory, "stays on the device",
                      [&] { rig.filled(100 * mib, rig.new_pool(pool)); }));
  }
  EXPECT_GT(rig.on_host(rig.filled(100 * mib, rig.new_pool())), 0);
}

TEST(Overflow, LetsAPoolWakeOnAFullDevice) {
  SpillingRig rig;
  const Span sleeper = rig.filled(8 * mib, rig.new_pool({.tag = "night"}));
  rig.runtime->sleeping.sleep("night", /*keep_contents=*/true);
  rig.filled(SpillingRig::card);
  rig.runtime->sleeping.wake("night");
  EXPECT_EQ(rig.on_host(sleeper), sleeper.size);
  EXPECT_TRUE(rig.is_whole(sleeper));
}

TEST(Overflow, CacheOnTheHostDoesNotKeepALimitFromBeingMet) {
  for (const auto set_limit : {set_hard_limit, set_memory_limit}) {
    SpillingRig rig;
    rig.filled(128 * mib);
    const Span on_device = rig.filled(128 * mib);
    rig.drop(rig.filled(512 * mib));
    rig.drop(on_device);
    set_limit(rig.allocator, 192 * mib);
    EXPECT_LE(rig.held(), 192 * mib);
  }
}

TEST(HostPages, SparesThatAreBeingReleasedDoNotCountAgainstARequest) {
  sim::SimBackend machine;
  HostPages pages(machine.device(0).memory(), 4 * mib);
  for (const bool released : {false, true}) {
    pages.give(pages.take(4 * mib));
    pages.withdraw_spares(Deadline::max());
    if (released) pages.release_withdrawn();
    pages.give(pages.take(2 * mib));
    pages.release_withdrawn();
    pages.end_withdrawal();
    EXPECT_EQ(machine.device(0).memory().outstanding().host_page_bytes, 2 * mib);
  }
  pages.release_spares();
  EXPECT_EQ(machine.device(0).memory().outstanding(), sim::Outstanding());
}

}  // namespace
}  // namespace snug
