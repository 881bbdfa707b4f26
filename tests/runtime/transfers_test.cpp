// Copies, peers and hints on the model machine. tests/contract checks the bytes on every backend.
#include "contract/fixture.hpp"
#include "features/copies/copies.hpp"
#include "support/rig.hpp"

namespace snug {
namespace {

TEST(Peers, AccessHoldsForMemoryMappedBeforeAndAfter) {
  for (const StrategyName strategy : strategies) {
    Rig rig({.devices = 2}, {.strategy = strategy});
    void* before = rig.checkerboard(8, 64 * mib).front();
    EXPECT_TRUE(enable_peer_access(*rig.runtime, 1, 0));
    EXPECT_TRUE(enable_peer_access(*rig.runtime, 1, 0));
    void* lent = rig.allocate(200 * mib);
    void* grown = rig.allocate(gib);
    rig.machine->require_reachable(1, to_address(before), 64 * mib);
    rig.machine->require_reachable(1, to_address(lent), 200 * mib);
    rig.machine->require_reachable(1, to_address(grown), gib);
    EXPECT_EQ(rig.allocator.stats().counts.loans > 0, strategy == StrategyName::paged);
  }
}

TEST(Peers, EnablingCanFailHalfwayAndBeTriedAgain) {
  Rig rig({.devices = 2});
  void* buffer = rig.allocate(64 * mib);
  rig.machine->inject(sim::Call::grant, 1);
  EXPECT_TRUE(fails(Cause::driver, "injected", [&] { enable_peer_access(*rig.runtime, 1, 0); }));
  EXPECT_TRUE(enable_peer_access(*rig.runtime, 1, 0));
  rig.machine->require_reachable(1, to_address(buffer), 64 * mib);

  rig.machine->inject(sim::Call::grant, 1);
  EXPECT_TRUE(fails(Cause::driver, "injected", [&] { rig.allocate(64 * mib); }));
  EXPECT_EQ(rig.held(), 64 * mib);
}

TEST(Peers, CopiesWorkFromEitherSideWithOrWithoutAccess) {
  for (const bool peer_access : {true, false}) {
    for (const int device : {0, 1}) {
      Rig rig({.devices = 2, .peer_access = peer_access});
      void* here = rig.allocate(6);
      void* there = rig.runtime->heaps.at(1).allocate(4, nullptr);
      upload(*rig.runtime, here, {1, 2, 3, 4, 5, 6});
      copy_shape(*rig.runtime, {.address = to_address(there)},
                 {.address = to_address(here), .pitch = 3, .x = 1}, {2, 2, 1}, {.device = device});
      EXPECT_EQ(download(*rig.runtime, there, 4), Bytes({2, 3, 5, 6}));
      EXPECT_EQ(enable_peer_access(*rig.runtime, 1, 0), peer_access);
    }
  }
}

TEST(Copies, KeepBothBuffersFromReuseWhicheverStreamAndDeviceTheyRunOn) {
  for (const int device : {0, 1}) {
    for (const bool on_default : {false, true}) {
      if (device == 0 && on_default) continue;
      Rig rig({.devices = 2});
      sim::SimStreams& streams = rig.machine->device(device).streams();
      StreamHandle stream = on_default ? nullptr : streams.create_stream();
      const std::vector<void*> sides{rig.allocate(mib), rig.allocate(mib)};
      copy_bytes(*rig.runtime, to_address(sides[0]), to_address(sides[1]), 100, {device, stream});
      if (!on_default) streams.destroy_stream(stream);
      for (void* side : sides) rig.free(side);
      rig.use(mib);
      EXPECT_EQ(rig.allocator.stats().pending(), 2 * mib);
      streams.finish_all();
      trim(rig.allocator, unlimited);
      EXPECT_EQ(rig.allocator.stats().pending(), 0);
      EXPECT_EQ(rig.waits() + rig.machine->calls(sim::Call::record_device), 0);
    }
  }
}

TEST(Copies, OnAnotherStreamComeAfterTheMemorysPreviousOwner) {
  for (const bool attached : {false, true}) {
    Rig rig;
    StreamHandle own = attached ? rig.attached_stream() : rig.streams.create_stream();
    void* previous = rig.use(mib, own);
    rig.free(previous, own);
    ASSERT_EQ(rig.allocate(mib, own), previous);
    fill_pattern(*rig.runtime, {to_address(previous), 8}, std::array{std::byte{}}, {});
    rig.device.claim(nullptr, to_address(previous), mib);
    EXPECT_EQ(rig.waits(), 0);
  }
}

TEST(Copies, FromAnotherDeviceComeAfterItTooOrAreRefusedDuringItsCapture) {
  Rig rig({.devices = 2});
  StreamHandle own = rig.attached_stream();
  StreamHandle remote = rig.machine->device(1).streams().create_stream();
  void* previous = rig.use(mib, own);
  rig.free(previous, own);
  ASSERT_EQ(rig.allocate(mib, own), previous);
  const auto fill = [&] {
    fill_pattern(*rig.runtime, {to_address(previous), 8}, std::array{std::byte{}}, {1, remote});
  };
  rig.streams.set_capturing(own, true);
  EXPECT_TRUE(fails(Cause::unsupported, "being captured", fill));
  rig.streams.set_capturing(own, false);
  fill();
  rig.device.claim(remote, to_address(previous), mib);
}

TEST(Copies, FromAnotherAllocatorsPeerMemoryGoThroughTheHost) {
  Rig rig({.devices = 2});
  Instance stranger(rig.machine, {});
  void* theirs = stranger.heaps.at(1).allocate(2, nullptr);
  upload(stranger, theirs, {7, 8});
  Instance second_stranger(rig.machine, {});
  void* closed = second_stranger.heaps.at(1).allocate(2, nullptr);
  copy_bytes(*rig.runtime, to_address(closed), to_address(theirs), 2, {});
  EXPECT_EQ(download(*rig.runtime, closed, 2), Bytes({7, 8}));
}

TEST(Copies, OfRegisteredMemoryAreWaitedForAtTheEnd) {
  Bytes mine(100);
  Rig rig;
  const Span span{to_address(mine.data()), mine.size()};
  register_host(*rig.runtime, span, 0, false);
  fill_pattern(*rig.runtime, span, std::array{std::byte{9}}, {0, rig.streams.create_stream()});
  EXPECT_EQ(mine.back(), 9);
}

TEST(Copies, OnTheFreeingStreamDelayNothing) {
  Rig rig;
  void* buffer = rig.allocate(mib);
  fill_pattern(*rig.runtime, {to_address(buffer), 8}, std::array{std::byte{}}, {});
  rig.free(buffer);
  EXPECT_EQ(rig.allocate(mib), buffer);
}

TEST(Copies, WaitIfTheyCannotBeTracked) {
  Rig rig;
  StreamHandle stream = rig.streams.create_stream();
  void* buffer = rig.allocate(mib);
  rig.machine->inject(sim::Call::record, 0);
  EXPECT_TRUE(fails(Cause::driver, "injected", [&] {
    fill_pattern(*rig.runtime, {to_address(buffer), 8}, std::array{std::byte{}}, {0, stream});
  }));
  rig.device.claim_for_host(to_address(buffer), mib);
}

TEST(Copies, WhatCannotBeDoneIsRefusedBeforeTheDriverHearsOfIt) {
  Rig rig({.devices = 2});
  Instance& runtime = *rig.runtime;
  const Address a = to_address(rig.allocate(1000));
  const Address b = to_address(rig.allocate(1000));
  void* freed = rig.allocate(1000);
  rig.free(freed);
  const auto refused = [&](const char* words, const Layout& to, const Shape& shape,
                           const Route& route = {}) {
    return fails(Cause::invalid_argument, words,
                 [&] { copy_shape(runtime, to, {.address = b}, shape, route); });
  };
  EXPECT_TRUE(refused("1000 bytes at offset 1 do not fit the 1000 bytes", {.address = a + 1},
                      {1000, 1, 1}));
  EXPECT_TRUE(refused("does not fit slices", {.address = a, .pitch = 10, .x = 3}, {8, 2, 1}));
  EXPECT_TRUE(refused("does not fit slices", {.address = a, .rows = 2, .y = 1}, {8, 2, 1}));
  EXPECT_TRUE(refused("reaches byte 16 of 15", {.address = a, .size = 15}, {8, 2, 1}));
  EXPECT_TRUE(refused("out of bounds", {.address = a, .z = unlimited}, {8, 2, 2}));
  EXPECT_TRUE(refused("out of bounds", {.address = a, .pitch = std::size_t{1} << 63}, {8, 3, 1}));
  EXPECT_TRUE(refused("destination is null", {}, {1, 1, 1}));
  EXPECT_TRUE(refused("overlap", {.address = b + 7}, {8, 1, 1}));
  EXPECT_TRUE(refused("name one stream", {.address = a}, {1, 1, 1}, {0, any_stream()}));
  EXPECT_TRUE(
      refused("not of device 1", {.address = a}, {1, 1, 1}, {1, rig.streams.create_stream()}));
  EXPECT_TRUE(fails(Cause::invalid_pointer, "was freed",
                    [&] { copy_bytes(runtime, to_address(freed), a, 1, {}); }));
  EXPECT_TRUE(fails(Cause::invalid_argument, "must divide",
                    [&] { fill_pattern(runtime, {a, 10}, std::array<std::byte, 4>{}, {}); }));
  copy_shape(runtime, {}, {}, {5, 0, 5}, {});
  EXPECT_EQ(rig.machine->calls(sim::Call::transfer), 0);
}

TEST(Copies, TheHalvesOfOneImageDoNotOverlap) {
  Rig rig;
  void* image = rig.allocate(8);
  upload(*rig.runtime, image, {1, 2, 0, 0, 3, 4, 0, 0});
  const Layout left{.address = to_address(image), .pitch = 4};
  copy_shape(*rig.runtime, {.address = left.address, .pitch = 4, .x = 2}, left, {2, 2, 1}, {});
  EXPECT_EQ(download(*rig.runtime, image, 8), Bytes({1, 2, 1, 2, 3, 4, 3, 4}));
}

TEST(Pointers, AnyByteFindsItsBufferAmongMany) {
  Rig rig({.devices = 2});
  std::vector<Span> buffers;
  for (std::size_t i = 0; i < 200; ++i) {
    const std::size_t size = 1 + (i * i * i * 7);
    buffers.push_back(
        {to_address(rig.runtime->heaps.at(static_cast<int>(i % 2)).allocate(size, nullptr)), size});
  }
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    for (const Address byte : {buffers[i].address, buffers[i].end() - 1}) {
      const Place place = locate(*rig.runtime, byte);
      EXPECT_EQ(place.bounds.address, buffers[i].address);
      EXPECT_EQ(place.device, i % 2);
    }
    rig.runtime->free(to_pointer(buffers[i].address), nullptr);
    EXPECT_TRUE(fails(Cause::invalid_pointer, "no live buffer",
                      [&] { locate(*rig.runtime, buffers[i].end() - 1); }));
  }
}

TEST(Hints, ReachTheDriverWithinBounds) {
  Rig rig({.devices = 2}, {}, Kind::managed);
  const Address buffer = to_address(rig.allocate(mib));
  prefetch(*rig.runtime, {buffer + 10, 20}, 1, {});
  advise(*rig.runtime, {buffer, mib}, Advice::accessed_by, host_index);
  EXPECT_TRUE(fails(Cause::invalid_argument, "out of bounds",
                    [&] { prefetch(*rig.runtime, {buffer, mib + 1}, 0, {}); }));
  EXPECT_TRUE(fails(Cause::invalid_device, "no device 2",
                    [&] { advise(*rig.runtime, {buffer, 1}, Advice::read_mostly, 2); }));
  EXPECT_EQ(rig.machine->hints(),
            std::vector<sim::Hint>(
                {{buffer + 10, 20, {}, 1}, {buffer, mib, Advice::accessed_by, host_index}}));
}

TEST(Attaching, CoversEveryKindStartedBeforeOrAfter) {
  Rig rig({}, {}, Kind::managed);
  StreamHandle stream = rig.streams.create_stream();
  rig.runtime->attachments.attach(0, stream);
  for (const Kind kind : kinds) {
    LockedHeap& heap = rig.runtime->heaps.at(0, kind);
    void* buffer = heap.allocate(mib, nullptr);
    record_stream(heap, buffer, stream);
    rig.runtime->free(buffer, nullptr);
    trim(heap, 0);
    heap.free(heap.allocate(mib, stream), stream);
  }
  rig.runtime->attachments.detach(0, stream);
  rig.streams.destroy_stream(stream);
  for (const Kind kind : kinds) trim(rig.runtime->heaps.at(0, kind), 0);
  EXPECT_EQ(rig.machine->calls(sim::Call::record_device), 0);
}

TEST(Attaching, KeepsAnotherDevicesHeapFromBreakingItsCapture) {
  Rig rig({.devices = 2});
  sim::SimStreams& remote = rig.machine->device(1).streams();
  StreamHandle captured = remote.create_stream();
  rig.runtime->attachments.attach(1, captured);
  void* buffer = rig.allocate(64 * mib);
  record_stream(rig.allocator, buffer, remote.create_stream());
  rig.free(buffer);
  remote.set_capturing(captured, true);
  EXPECT_NE(rig.allocate(64 * mib), buffer);
  remote.set_capturing(captured, false);
}

}  // namespace
}  // namespace snug
