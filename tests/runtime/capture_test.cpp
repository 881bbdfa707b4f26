// On `sim`, a launch of a graph is a kernel on each address that its capture was given.
#include "support/rig.hpp"

namespace snug {
namespace {

constexpr std::size_t node = 64 * mib;

TEST(Capture, ReusesWithinAStreamButNotAcrossStreams) {
  for (const StrategyName strategy : strategies) {
    for (const bool attached : {false, true}) {
      Rig rig({}, {.strategy = strategy});
      StreamHandle origin = attached ? rig.attached_stream() : rig.streams.create_stream();
      StreamHandle branch = attached ? rig.attached_stream() : rig.streams.create_stream();
      rig.capture(rig.new_pool(), {origin, branch}, [&] {
        void* first = rig.allocator.allocate(node, origin);
        rig.free(first, origin);
        EXPECT_NE(rig.allocator.allocate(node, branch), first);
        EXPECT_EQ(rig.allocator.allocate(node, origin), first);
        record_stream(rig.allocator, first, branch);
        rig.free(first, origin);
        EXPECT_NE(rig.allocator.allocate(node, origin), first);
      });
    }
  }
}

TEST(Capture, MemoryStaysBackedAndApartUntilTheLastLaunchHasFinished) {
  for (const StrategyName strategy : strategies) {
    Rig rig({.capacity = 3 * node}, {.strategy = strategy});
    StreamHandle stream = rig.attached_stream();
    const PoolId pool = rig.new_pool();
    void* scratch = nullptr;
    rig.capture(pool, {stream},
                [&] { rig.free(scratch = rig.allocator.allocate(2 * node, stream), stream); });
    trim(rig.allocator, 0);
    EXPECT_TRUE(fails(Cause::out_of_memory, "Pools keep", [&] { rig.allocate(2 * node, stream); }));
    rig.launch(scratch, 2 * node, rig.streams.create_stream());
    rig.runtime->graphs.release_pool(pool);
    rig.allocate(3 * node, stream);
  }
}

TEST(Capture, AReleasedPoolWithNoMemoryGivesItsAddressesBackOnABusyDevice) {
  Rig rig;
  StreamHandle stream = rig.attached_stream();
  void* other = rig.allocator.allocate(node, stream);
  const std::size_t reserved = rig.outstanding().reserved_bytes;
  const PoolId pool = rig.new_pool();
  rig.free(rig.use_in(pool, node));
  trim_pool(rig.allocator, pool);
  rig.capture(pool, {stream}, [] {});
  ASSERT_GT(rig.outstanding().reserved_bytes, reserved);
  rig.launch(other, node, stream);
  rig.runtime->graphs.release_pool(pool);
  trim(rig.allocator, 0);
  EXPECT_EQ(rig.outstanding().reserved_bytes, reserved);
}

TEST(Capture, GraphsShareAPoolOnTheirStreamOnly) {
  for (const bool attached : {false, true}) {
    Rig rig;
    StreamHandle stream = attached ? rig.attached_stream() : rig.streams.create_stream();
    const PoolId pool = rig.new_pool();
    void* output = nullptr;
    rig.capture(pool, {stream}, [&] { output = rig.allocator.allocate(node, stream); });
    rig.free(output, attached ? nullptr : stream);
    trim(rig.allocator, 0);
    // A launch of the first graph would overwrite whatever another stream put there.
    EXPECT_NE(rig.use_in(pool, node), output);
    rig.capture(pool, {stream}, [&] { EXPECT_EQ(rig.allocator.allocate(node, stream), output); });
  }
}

TEST(Capture, AnOutputThatAnotherGraphFreesStaysWithItsOwnStream) {
  for (const StrategyName strategy : strategies) {
    Rig rig({}, {.strategy = strategy});
    StreamHandle first = rig.streams.create_stream();
    StreamHandle second = rig.streams.create_stream();
    const PoolId producer = rig.new_pool();
    const PoolId consumer = rig.new_pool();
    void* output = nullptr;
    rig.capture(producer, {first}, [&] { output = rig.allocator.allocate(node, first); });
    rig.capture(consumer, {second}, [&] { rig.free(output, second); });
    rig.runtime->graphs.release_pool(consumer);
    trim(rig.allocator, 0);
    rig.launch(output, node, first);
    EXPECT_NE(rig.use_in(producer, node), output);
  }
}

TEST(Capture, AReleasedPoolGivesBackWhatWasLeftWithAFinishedStream) {
  Rig rig;
  StreamHandle stream = rig.attached_stream();
  StreamHandle other = rig.attached_stream();
  const PoolId pool = rig.new_pool();
  void* buffer = rig.use_in(pool, kib, stream);
  void* neighbour = rig.use_in(pool, kib, other);
  record_stream(rig.allocator, buffer, other);
  rig.launch(buffer, kib, other);
  rig.free(buffer, stream);
  rig.streams.finish(stream);
  rig.capture(pool, {stream}, [&] { record_stream(rig.allocator, rig.allocate(kib), stream); });
  rig.streams.finish(other);
  trim(rig.allocator, 0);
  rig.free(neighbour, other);
  rig.runtime->graphs.release_pool(pool);
  const std::size_t before = rig.held();
  trim(rig.allocator, 0);
  EXPECT_EQ(before - rig.held(), 2 * mib);
}

// Captures `body` on a stream of device 1.
template <typename Body>
void capture_elsewhere(Rig& rig, PoolId pool, StreamHandle stream, const Body& body) {
  rig.runtime->graphs.begin_capture(pool, 1);
  rig.machine->device(1).streams().set_capturing(stream, true);
  body();
  rig.machine->device(1).streams().set_capturing(stream, false);
  rig.runtime->graphs.end_capture(pool, 1);
}

TEST(Capture, OnAnotherDevicesPerThreadStreamHoldsTheBuffer) {
  Rig rig({.devices = 2});
  StreamHandle per_thread = sim::SimStreams::per_thread_stream();
  void* buffer = rig.allocate(node);
  const PoolId pool = rig.new_pool();
  capture_elsewhere(rig, pool, per_thread,
                    [&] { record_stream(*rig.runtime, buffer, 1, per_thread); });
  rig.free(buffer);
  trim(rig.allocator, 0);
  EXPECT_EQ(rig.held(), node);
  rig.runtime->graphs.release_pool(pool);
  trim(rig.allocator, 0);
  EXPECT_EQ(rig.held(), 0);
}

TEST(Capture, APoolsReleaseWaitsForItsGraphsOnOtherDevices) {
  Rig rig({.devices = 2});
  ASSERT_TRUE(enable_peer_access(*rig.runtime, 1, 0));
  StreamHandle here = rig.attached_stream();
  StreamHandle there = rig.machine->device(1).streams().create_stream();
  rig.runtime->attachments.attach(1, there);
  const PoolId pool = rig.new_pool();
  void* buffer = nullptr;
  rig.capture(pool, {here}, [&] { buffer = rig.allocator.allocate(node, here); });
  capture_elsewhere(rig, pool, there, [&] { record_stream(*rig.runtime, buffer, 1, there); });
  rig.free(buffer, here);
  sim::SimDevice& other = rig.machine->device(1);
  other.launch(other.streams().create_stream(), to_address(buffer), node);
  rig.runtime->graphs.release_pool(pool);
  trim(rig.allocator, 0);
  EXPECT_EQ(rig.held(), 0);
}

TEST(Capture, ABufferThatThePoolHadBeforeIsHeldToo) {
  Rig rig;
  StreamHandle stream = rig.attached_stream();
  const PoolId pool = rig.new_pool();
  void* input = rig.use_in(pool, node);
  rig.capture(pool, {stream}, [&] { record_stream(rig.allocator, input, stream); });
  rig.free(input);
  trim(rig.allocator, 0);
  rig.launch(input, node, stream);
  EXPECT_NE(rig.use_in(pool, node), input);
}

TEST(Capture, AGraphsPoolLendsAndKeepsEveryAlias) {
  Rig rig;
  StreamHandle stream = rig.attached_stream();
  std::vector<std::pair<void*, std::size_t>> used;
  rig.capture(rig.new_pool(), {stream}, [&] {
    std::vector<void*> holes;
    for (int i = 0; i < 8; ++i) {
      holes.push_back(rig.allocator.allocate(node, stream));
      rig.allocator.allocate(node, stream);
    }
    for (void* hole : holes) rig.free(hole, stream);
    for (const std::size_t size : {2 * node, 5 * node, 8 * node}) {
      rig.free(used.emplace_back(rig.allocator.allocate(size, stream), size).first, stream);
    }
  });
  trim(rig.allocator, 0);
  EXPECT_EQ(rig.held(), 16 * node);
  for (const auto& [pointer, size] : used) rig.launch(pointer, size, nullptr);
}

TEST(Capture, OtherBuffersThatItUsesWaitForTheRelease) {
  for (const Kind kind : {Kind::device, Kind::pinned}) {
    for (const int way : {0, 1, 2}) {
      Rig rig({}, {}, kind);
      StreamHandle stream = rig.attached_stream();
      const PoolId pool = rig.new_pool();
      void* input = way == 2 && kind == Kind::pinned ? nullptr : rig.allocate(mib);
      rig.capture(pool, {stream}, [&] {
        if (input == nullptr) {
          input = rig.allocator.allocate(mib, stream);
        } else if (way == 0) {
          rig.free(input, stream);
        } else {
          record_stream(rig.allocator, input, stream);
        }
      });
      if (way != 0) rig.free(input);
      trim(rig.allocator, 0);
      EXPECT_EQ(rig.allocator.stats().pending(), mib);
      rig.launch(input, mib, rig.streams.create_stream());
      rig.runtime->graphs.release_pool(pool);
      rig.allocate(mib);
      trim(rig.allocator, 0);
      EXPECT_EQ(rig.allocator.stats().pending(), 0);
    }
  }
}

TEST(Cases, Case9NoEventTouchesAStreamThatMayJoinACapture) {
  Rig rig({.capacity = 4 * node});
  StreamHandle origin = rig.attached_stream();
  StreamHandle joining = rig.attached_stream();
  StreamHandle worker = rig.streams.create_stream();
  rig.free(rig.use(node, origin), origin);
  void* shared = rig.use(node, worker);
  record_stream(rig.allocator, shared, joining);
  rig.capture(rig.new_pool(), {origin}, [&] {
    rig.free(rig.use(node, worker), any_stream());
    const std::uint64_t records = rig.machine->calls(sim::Call::record);
    rig.runtime->free_device_synced(shared);
    trim(rig.allocator, 0);
    trim(rig.runtime->heaps.at(0, Kind::pinned), 0);
    EXPECT_EQ(rig.machine->calls(sim::Call::record), records);
    // What was freed before the capture began is there for it.
    rig.allocator.allocate(2 * node, origin);
  });
  trim(rig.allocator, 0);
  EXPECT_EQ(rig.held(), 2 * node);
}

TEST(Capture, BadUseIsRefusedWithItsCause) {
  Rig rig;
  StreamHandle stream = rig.attached_stream();
  const PoolId pool = rig.new_pool();
  const PoolId other = rig.new_pool();
  EXPECT_TRUE(
      fails(Cause::invalid_argument, "no pool", [&] { rig.runtime->graphs.begin_capture(0, 0); }));
  EXPECT_TRUE(fails(Cause::invalid_argument, "no capture",
                    [&] { rig.runtime->graphs.end_capture(pool, 0); }));
  rig.capture(pool, {stream}, [&] {
    EXPECT_TRUE(fails(Cause::invalid_argument, "being captured",
                      [&] { rig.runtime->graphs.release_pool(pool); }));
    rig.capture(other, {}, [&] {
      EXPECT_TRUE(
          fails(Cause::invalid_argument, "several", [&] { rig.allocator.allocate(1, stream); }));
      EXPECT_NE(rig.allocator.allocate(1, stream, 1, false, {pool}), nullptr);
    });
  });
}

}  // namespace
}  // namespace snug
