// Frees by frameworks whose users do not always say which streams use a buffer.
#include "support/rig.hpp"

namespace snug {
namespace {

constexpr std::size_t tensor = 64 * mib;

TEST(WaryFree, TheAllocatingStreamReusesAtOnceWithNoEvent) {
  Rig rig;
  StreamHandle side = rig.attached_stream();
  void* buffer = rig.use(tensor, side);
  rig.runtime->free_warily(buffer);
  EXPECT_EQ(rig.allocate(tensor, side), buffer);
  EXPECT_EQ(rig.machine->calls(sim::Call::record) + rig.machine->calls(sim::Call::record_device),
            0);
}

TEST(WaryFree, OtherStreamsWaitForAStreamThatWasNeverNamed) {
  for (const StrategyName strategy : {StrategyName::paged, StrategyName::buffers}) {
    Rig rig({}, {.strategy = strategy});
    StreamHandle unnamed = rig.streams.create_stream();
    StreamHandle third = rig.attached_stream();
    void* buffer = rig.allocate(tensor);
    rig.launch(buffer, tensor, unnamed);
    rig.runtime->free_warily(buffer);
    EXPECT_NE(rig.allocate(tensor, third), buffer);
    rig.streams.finish(unnamed);
    EXPECT_EQ(rig.allocate(tensor, third), buffer);
  }
}

TEST(WaryFree, SoDoesATrim) {
  for (const StrategyName strategy : strategies) {
    Rig rig({}, {.strategy = strategy});
    for (StreamHandle stream : {StreamHandle{}, rig.attached_stream()}) {
      void* buffer = rig.allocate(1000, stream);
      rig.launch(buffer, 1000, rig.streams.create_stream());
      rig.runtime->free_warily(buffer);
      rig.allocator.trim(0);
      EXPECT_EQ(rig.held(), 0);
    }
  }
}

TEST(WaryFree, ARecordedStreamAloneHoldsTheBufferBackFromItsOwn) {
  Rig rig;
  StreamHandle recorded = rig.attached_stream();
  rig.runtime->free_warily(rig.use(1, recorded));
  void* buffer = rig.use(tensor);
  rig.allocator.record_stream(buffer, recorded);
  rig.launch(buffer, tensor, recorded);
  rig.runtime->free_warily(buffer);
  rig.streams.finish(recorded);
  EXPECT_EQ(rig.allocate(tensor), buffer);
}

TEST(WaryFree, StreamsThatComeAndGoShareTheirMemory) {
  Rig rig;
  for (int turn = 0; turn < 200; ++turn) {
    StreamHandle stream = rig.streams.create_stream();
    void* buffer = rig.use(tensor, stream);
    rig.streams.destroy_stream(stream);
    rig.runtime->free_warily(buffer);
    if (turn % 2 == 1) rig.streams.finish_all();
  }
  EXPECT_LE(rig.held(), 4 * tensor);
  EXPECT_LT(rig.streams.event_count(), 100);
}

TEST(RecordedStream, MayBeAnotherDevicesDefaultStream) {
  Rig rig({.devices = 2}, {}, Kind::pinned);
  void* staged = rig.allocate_for_host(mib);
  rig.machine->device(1).launch(nullptr, to_address(staged), mib);
  rig.runtime->record_stream(staged, 1, nullptr);
  rig.free(staged);
  EXPECT_NE(rig.allocate_for_host(mib), staged);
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
