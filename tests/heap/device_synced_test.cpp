// Frees by frameworks whose users do not always say which streams use a buffer.
#include "support/rig.hpp"

namespace snug {
namespace {

constexpr std::size_t tensor = 64 * mib;

TEST(DeviceSyncedFree, TheAllocatingStreamReusesAtOnceWithNoEvent) {
  Rig rig;
  StreamHandle side = rig.attached_stream();
  void* buffer = rig.use(tensor, side);
  rig.runtime->free_device_synced(buffer);
  EXPECT_EQ(rig.allocate(tensor, side), buffer);
  EXPECT_EQ(rig.machine->calls(sim::Call::record) + rig.machine->calls(sim::Call::record_device),
            0);
}

TEST(DeviceSyncedFree, OtherStreamsWaitForAStreamThatWasNeverNamed) {
  for (const StrategyName strategy : {StrategyName::paged, StrategyName::buffers}) {
    Rig rig({}, {.strategy = strategy});
    StreamHandle unnamed = rig.streams.create_stream();
    StreamHandle third = rig.attached_stream();
    void* buffer = rig.allocate(tensor);
    rig.launch(buffer, tensor, unnamed);
    rig.runtime->free_device_synced(buffer);
    EXPECT_NE(rig.allocate(tensor, third), buffer);
    rig.streams.finish(unnamed);
    EXPECT_EQ(rig.allocate(tensor, third), buffer);
  }
}

TEST(DeviceSyncedFree, SoDoesATrim) {
  for (const StrategyName strategy : strategies) {
    Rig rig({}, {.strategy = strategy});
    for (StreamHandle stream : {StreamHandle{}, rig.attached_stream()}) {
      void* buffer = rig.allocate(1000, stream);
      rig.launch(buffer, 1000, rig.streams.create_stream());
      rig.runtime->free_device_synced(buffer);
      trim(rig.allocator, 0);
      EXPECT_EQ(rig.held(), 0);
    }
  }
}

TEST(DeviceSyncedFree, ARecordedStreamAloneHoldsTheBufferBackFromItsOwn) {
  Rig rig;
  StreamHandle recorded = rig.attached_stream();
  rig.runtime->free_device_synced(rig.use(1, recorded));
  void* buffer = rig.use(tensor);
  record_stream(rig.allocator, buffer, recorded);
  rig.launch(buffer, tensor, recorded);
  rig.runtime->free_device_synced(buffer);
  rig.streams.finish(recorded);
  EXPECT_EQ(rig.allocate(tensor), buffer);
}

TEST(DeviceSyncedFree, StreamsThatComeAndGoShareTheirMemory) {
  Rig rig;
  for (int turn = 0; turn < 200; ++turn) {
    StreamHandle stream = rig.streams.create_stream();
    void* buffer = rig.use(tensor, stream);
    rig.streams.destroy_stream(stream);
    rig.runtime->free_device_synced(buffer);
    if (turn % 2 == 1) rig.streams.finish_all();
  }
  EXPECT_LE(rig.held(), 4 * tensor);
  EXPECT_LT(rig.streams.event_count(), 100);
}

TEST(DeviceSyncedFree, ABufferThatInheritsTheMemoryInheritsTheWait) {
  Rig rig;
  StreamHandle other = rig.attached_stream();
  void* buffer = rig.allocate(tensor);
  rig.launch(buffer, tensor, rig.streams.create_stream());
  rig.runtime->free_device_synced(buffer);
  ASSERT_EQ(rig.allocator.allocate(tensor, nullptr), buffer);
  rig.free(buffer, other);
  EXPECT_NE(rig.allocate(tensor, other), buffer);
}

TEST(DeviceSyncedFree, AStreamThatInheritsTheIdInheritsTheWait) {
  Rig rig({.stream_ids = false});
  StreamHandle unnamed = rig.streams.create_stream();
  StreamHandle first = rig.attached_stream();
  void* buffer = rig.allocate(tensor, first);
  rig.launch(buffer, tensor, unnamed);
  rig.runtime->free_device_synced(buffer);
  detach(HeapLock(rig.allocator), first);
  rig.streams.destroy_stream(first);
  ASSERT_EQ(rig.streams.create_stream(), first);
  EXPECT_EQ(rig.allocate(tensor, first), buffer);
}

TEST(DeviceSyncedFree, StreamsThatAreGoneAreForgotten) {
  for (const std::size_t size : {min_alignment, mib}) {
    Rig rig;
    for (int turn = 0; turn < 1000; ++turn) {
      StreamHandle stream = rig.streams.create_stream();
      rig.runtime->free_device_synced(rig.allocate(size, stream));
      rig.streams.destroy_stream(stream);
    }
    EXPECT_LT(rig.streams.event_count(), 200);
    const std::uint64_t before = rig.machine->calls(sim::Call::record_device);
    trim(rig.allocator, 0);
    EXPECT_LE(rig.machine->calls(sim::Call::record_device), before + 1);
  }
}

TEST(DeviceSyncedFree, MixesWithFreesOnAnyStream) {
  Rig rig;
  for (int turn = 0; turn < 16; ++turn) {
    rig.runtime->free_device_synced(rig.allocate(tensor, rig.attached_stream()));
    rig.free(rig.allocate(1), any_stream());
  }
  EXPECT_LT(rig.held(), 2 * tensor);
}

TEST(RecordedStream, MayBeAnotherDevicesDefaultStream) {
  for (StreamHandle stream : {StreamHandle{}, sim::SimStreams::per_thread_stream()}) {
    Rig rig({.devices = 2}, {}, Kind::pinned);
    void* staged = rig.allocate_for_host(mib);
    rig.machine->device(1).launch(stream, to_address(staged), mib);
    record_stream(*rig.runtime, staged, 1, stream);
    rig.free(staged);
    EXPECT_NE(rig.allocate_for_host(mib), staged);
  }
}

TEST(AnyStream, GetsOnlyIdleMemory) {
  Rig rig;
  void* busy = rig.use(tensor);
  rig.free(busy);
  void* first = rig.allocator.allocate(tensor, any_stream());
  rig.device.claim_for_host(to_address(first), tensor);
  rig.launch(first, tensor, rig.streams.create_stream());
  rig.free(first, any_stream());
  rig.streams.finish(nullptr);
  EXPECT_EQ(rig.allocator.allocate(tensor, any_stream()), busy);
  rig.device.claim_for_host(to_address(rig.allocator.allocate(tensor, any_stream())), tensor);
}

}  // namespace
}  // namespace snug
