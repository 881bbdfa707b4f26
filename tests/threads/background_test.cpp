#include "support/eventually.hpp"
#include "support/rig.hpp"

namespace snug {
namespace {

TEST(ThreadsInBackground, NoneStartsUntilNeeded) {
  Rig rig;
  rig.free(rig.use(mib));
  trim(rig.allocator, 0);
  EXPECT_FALSE(rig.runtime->worker().running());
  Instance unused(rig.machine, {.idle_reclaim = std::chrono::minutes(5)});
  EXPECT_FALSE(unused.worker().running());
  unused.heaps.at(0);
  EXPECT_TRUE(unused.worker().running());
}

// A driver call that holds the heap's lock may be waiting for the very callback that frees.
TEST(ThreadsInBackground, ADeferredFreeNeedsNeitherTheDriverNorTheHeapsLock) {
  Rig rig;
  StreamHandle stream = rig.streams.create_stream();
  void* buffer = rig.use(64 * mib, stream);
  const std::uint64_t calls = rig.machine->calls(sim::Call::identify);
  {
    const std::scoped_lock stuck(rig.allocator.mutex());
    std::thread([&] { rig.runtime->free_deferred(buffer); }).join();
    EXPECT_EQ(rig.machine->calls(sim::Call::identify), calls);
  }
  wait_until([&] { return rig.allocator.stats().counts.frees == 1; });
  EXPECT_NE(rig.allocate(64 * mib), buffer);
  EXPECT_EQ(rig.allocate(64 * mib, stream), buffer);
}

TEST(ThreadsInBackground, DeferredFreesCountBeforeRunningOutOrTrimming) {
  Rig rig({.capacity = gib});
  for (int i = 0; i < 200; ++i) rig.runtime->free_deferred(rig.use(600 * mib));
  trim(rig.allocator, 0);
  EXPECT_EQ(rig.held(), 0);
}

TEST(ThreadsInBackground, ABufferHandedToAnotherDeviceWaitsForThatToo) {
  Rig rig({.devices = 2}, {}, Kind::pinned);
  StreamHandle remote = rig.machine->device(1).streams().create_stream();
  void* buffer = rig.allocate_for_host(mib);
  rig.launch(buffer, mib, remote);
  rig.runtime->free_deferred(buffer, /*handed_over=*/true);
  trim(rig.allocator, 0);
  EXPECT_EQ(rig.held(), 0);
}

TEST(ThreadsInBackground, ABadDeferredFreeIsReportedAndHarmless) {
  Rig rig;
  void* buffer = rig.allocate(mib);
  testing::internal::CaptureStderr();
  for (int i = 0; i < 2; ++i) rig.runtime->free_deferred(buffer);
  trim(rig.allocator, unlimited);
  EXPECT_NE(testing::internal::GetCapturedStderr().find("double free"), std::string::npos);
  EXPECT_EQ(rig.allocator.stats().counts.frees, 1);
}

TEST(ThreadsInBackground, IdleReclaimReturnsTheCacheOfEveryKindAndKeepsLiveBuffers) {
  Rig rig;
  LockedHeap& pinned = rig.runtime->heaps.at(0, Kind::pinned);
  rig.use(64 * mib);
  rig.free(rig.use(64 * mib));
  pinned.free(pinned.allocate(mib, nullptr, 1, true), nullptr);
  rig.streams.finish_all();
  EXPECT_EQ(rig.runtime->set_idle_reclaim(std::chrono::milliseconds(1)).count(), 0);
  wait_until([&] { return rig.held() == 64 * mib && pinned.stats().held.all.current() == 0; });
  EXPECT_EQ(rig.runtime->set_idle_reclaim({}).count(), 1);
}

TEST(ThreadsInBackground, IdleReclaimGetsItsTurnAtALockThatIsHardlyEverFree) {
  Rig rig({}, {.idle_reclaim = std::chrono::milliseconds(10)});
  rig.free(rig.allocate(512 * mib));
  std::vector<std::jthread> users;
  users.reserve(2);
  for (int i = 0; i < 2; ++i) {
    users.emplace_back([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        rig.free(rig.allocator.allocate(kib, nullptr));
        const std::scoped_lock lock(rig.allocator.mutex());
        std::this_thread::sleep_for(std::chrono::microseconds(200));
      }
    });
  }
  wait_until([&] { return rig.held() <= 2 * mib; });
}

TEST(ThreadsInBackground, ReclaimAndDeferredFreesRaceWithUsersOfEveryKind) {
  Rig rig({.capacity = gib}, {.idle_reclaim = std::chrono::milliseconds(1)});
  std::vector<std::jthread> users;
  users.reserve(kinds.size());
  for (const Kind kind : kinds) {
    users.emplace_back([&rig, kind] {
      StreamHandle stream = rig.streams.create_stream();
      rig.runtime->attachments.attach(0, stream);
      for (std::size_t i = 1; i < 300; ++i) {
        void* buffer =
            rig.runtime->heaps.at(0, kind).allocate(i * 10 * kib, stream, 1, kind != Kind::device);
        rig.device.claim(stream, to_address(buffer), i * 10 * kib);
        rig.launch(buffer, i * 10 * kib, stream);
        if (i % 2 == 0) rig.runtime->free_deferred(buffer);
        if (i % 2 != 0) rig.runtime->free(buffer, stream);
        rig.streams.finish(stream, i % 3);
      }
      rig.runtime->attachments.detach(0, stream);
    });
  }
  users.clear();
  trim(rig.allocator, 0);
  EXPECT_EQ(rig.allocator.stats().counts.frees, 299);
}

}  // namespace
}  // namespace snug
