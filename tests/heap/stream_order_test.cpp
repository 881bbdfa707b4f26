#include <array>
#include <thread>

#include "support/rig.hpp"

namespace snug {
namespace {

using sim::Call;
constexpr std::size_t chunk = 64 * mib;

// Each rule holds whether the streams are attached or not.
class StreamOrderTest : public testing::TestWithParam<bool> {
 protected:
  StreamHandle stream() { return GetParam() ? rig.attached_stream() : rig.streams.create_stream(); }

  Rig rig;
  StreamHandle a = stream();
  StreamHandle b = stream();
};

TEST_P(StreamOrderTest, OwnStreamReusesAtOnce) {
  void* buffer = rig.use(chunk, a);
  rig.free(buffer, a);
  EXPECT_EQ(rig.use(chunk, a), buffer);
}

TEST_P(StreamOrderTest, AnotherStreamGrowsRatherThanWaits) {
  rig.free(rig.use(chunk, a), a);
  rig.use(chunk, b);
  EXPECT_EQ(rig.held(), 2 * chunk);
  EXPECT_EQ(rig.waits(), 0);
}

TEST_P(StreamOrderTest, AnotherStreamReusesOnceTheFreeHasPassed) {
  void* buffer = rig.use(chunk, a);
  rig.free(buffer, a);
  rig.streams.finish(a);
  EXPECT_EQ(rig.use(chunk, b), buffer);
}

TEST_P(StreamOrderTest, AStreamThatIsNeverIdleStillGivesUpOldFrees) {
  void* old = rig.use(chunk, a);
  void* scratch = rig.use(kib, a);
  rig.free(old, a);
  rig.use(chunk, b);  // Asks about `a`, in vain.
  rig.launch(scratch, kib, a);
  rig.free(scratch, a);
  rig.streams.finish(a, 2);
  EXPECT_EQ(rig.use(chunk, b), old);
}

TEST_P(StreamOrderTest, ASmallBusyFreeLeavesItsIdleNeighbourToOthers) {
  rig.free(rig.allocate(gib, b), b);
  rig.free(rig.use(2 * mib, a), a);
  rig.use(gib - (2 * mib), b);
  EXPECT_EQ(rig.held(), gib);
}

TEST_P(StreamOrderTest, RecordedStreamDelaysReuseEvenForLaterWork) {
  void* buffer = rig.use(chunk, a);
  record_stream(rig.allocator, buffer, b);
  rig.launch(buffer, chunk, b);
  rig.free(buffer, a);
  EXPECT_EQ(rig.allocator.stats().pending(), chunk);
  EXPECT_NE(rig.use(chunk, a), buffer);
  rig.streams.finish(b);
  // With no handle it may use, the heap has to ask about the whole device.
  if (!GetParam()) rig.streams.finish(a, 1);
  EXPECT_EQ(rig.use(chunk, a), buffer);
  EXPECT_EQ(rig.allocator.stats().pending(), 0);
}

TEST_P(StreamOrderTest, RecordingTheFreeingStreamCostsNothing) {
  void* buffer = rig.use(chunk, a);
  record_stream(rig.allocator, buffer, a);
  rig.free(buffer, a);
  EXPECT_EQ(rig.use(chunk, a), buffer);
}

TEST_P(StreamOrderTest, AnUnusedBufferCarriesItsPreviousUserToAnotherStream) {
  rig.free(rig.use(chunk, a), a);
  void* untouched = rig.allocate(chunk, a);
  rig.free(untouched, b);
  EXPECT_NE(rig.use(chunk, b), untouched);
}

TEST_P(StreamOrderTest, FreeOnAnyStreamWaitsForTheWholeDevice) {
  void* buffer = rig.use(chunk, a);
  rig.launch(buffer, chunk, b);
  rig.free(buffer, any_stream());
  rig.streams.finish(a);
  EXPECT_NE(rig.use(chunk, a), buffer);
  rig.streams.finish(b);
  EXPECT_EQ(rig.use(chunk, a), buffer);
}

TEST_P(StreamOrderTest, ARecycledHandleIsANewStream) {
  void* buffer = rig.use(chunk, a);
  rig.free(buffer, a);
  detach(HeapLock(rig.allocator), a);
  rig.streams.destroy_stream(a);
  ASSERT_EQ(stream(), a);
  EXPECT_NE(rig.use(chunk, a), buffer);
  rig.streams.finish_all();
  EXPECT_EQ(rig.use(chunk, a), buffer);
}

TEST_P(StreamOrderTest, ARecordedStreamMayBeDestroyedBeforeTheFree) {
  void* buffer = rig.use(chunk, a);
  record_stream(rig.allocator, buffer, b);
  rig.launch(buffer, chunk, b);
  detach(HeapLock(rig.allocator), b);
  rig.streams.destroy_stream(b);
  rig.free(buffer, a);
  EXPECT_NE(rig.use(chunk, a), buffer);
  rig.streams.finish_all();
  EXPECT_EQ(rig.use(chunk, a), buffer);
}

TEST_P(StreamOrderTest, ACapturingStreamIsRefusedAndLeftAlone) {
  void* kept = rig.use(chunk, a);
  rig.free(rig.use(chunk, a), a);
  rig.streams.set_capturing(a, true);
  EXPECT_TRUE(fails(Cause::unsupported, "cannot allocate on a stream that is capturing",
                    [&] { rig.allocate(chunk, a); }));
  EXPECT_TRUE(fails(Cause::unsupported, "capturing", [&] { rig.free(kept, a); }));
  rig.use(chunk, b);
  trim(rig.allocator, 0);
  rig.streams.set_capturing(a, false);
  rig.free(kept, a);
}

INSTANTIATE_TEST_SUITE_P(Streams, StreamOrderTest, testing::Bool(),
                         [](const auto& each) { return each.param ? "Attached" : "Unattached"; });

TEST(StreamOrder, HitsOnAttachedStreamsRecordNoEvents) {
  Rig rig;
  for (StreamHandle stream : {StreamHandle{}, rig.attached_stream()}) {
    rig.free(rig.use(chunk, stream), stream);
    const Counts before = rig.allocator.stats().counts;
    for (int i = 0; i < 1000; ++i)
      rig.allocator.free(rig.allocator.allocate(chunk, stream), stream);
    EXPECT_EQ(rig.allocator.stats().counts.event_calls, before.event_calls);
    EXPECT_EQ(rig.allocator.stats().counts.driver_calls, before.driver_calls);
  }
}

TEST(StreamOrder, PerThreadStreamIsAnotherStreamOnEachThread) {
  Rig rig;
  StreamHandle stream = sim::SimStreams::per_thread_stream();
  void* buffer = rig.use(chunk, stream);
  rig.free(buffer, stream);
  std::thread([&] { EXPECT_NE(rig.use(chunk, stream), buffer); }).join();
  EXPECT_EQ(rig.use(chunk, stream), buffer);
  EXPECT_TRUE(fails(Cause::invalid_argument, "per-thread", [&] { attach(rig.allocator, stream); }));

  // As when a Buffer is destroyed on another thread than the one that made it.
  std::thread([&] {
    rig.free(buffer, stream);
    EXPECT_NE(rig.use(chunk, stream), buffer);
  }).join();
}

TEST(StreamOrder, FreeAsAllocatedDoesNotTrustTheHandle) {
  Rig rig;
  StreamHandle stream = rig.streams.create_stream();
  const std::array buffers{rig.use(chunk, stream), rig.use(chunk, stream), rig.use(chunk, stream)};
  rig.streams.set_capturing(stream, true);
  rig.allocator.free_on_own_stream(buffers[0], stream);
  rig.streams.set_capturing(stream, false);
  EXPECT_EQ(rig.use(chunk, stream), buffers[0]);

  rig.machine->inject(Call::identify, 0);
  EXPECT_TRUE(fails(Cause::driver, "injected",
                    [&] { rig.allocator.free_on_own_stream(buffers[1], stream); }));
  EXPECT_EQ(rig.use(chunk, stream), buffers[1]);

  rig.streams.destroy_stream(stream);
  ASSERT_EQ(rig.streams.create_stream(), stream);
  rig.allocator.free_on_own_stream(buffers[2], stream);
  EXPECT_NE(rig.use(chunk, stream), buffers[2]);
  rig.streams.finish_all();
  EXPECT_EQ(rig.use(chunk, stream), buffers[2]);
}

TEST(StreamOrder, DetachGivesUpTheHandleEvenIfNoEventCanBeRecorded) {
  for (const bool capturing : {false, true}) {
    Rig rig;
    StreamHandle stream = rig.attached_stream();
    void* buffer = rig.use(chunk, stream);
    rig.free(buffer, stream);
    if (capturing) {
      rig.streams.set_capturing(stream, true);
      detach(HeapLock(rig.allocator), stream);
      rig.streams.set_capturing(stream, false);
    } else {
      rig.machine->inject(Call::identify, 0);
      EXPECT_TRUE(
          fails(Cause::driver, "injected", [&] { detach(HeapLock(rig.allocator), stream); }));
    }
    rig.streams.destroy_stream(stream);
    EXPECT_NE(rig.use(chunk), buffer);
  }
}

TEST(StreamOrder, GrowthAsksTheWholeDeviceOnlyWhenWorthItAndSafe) {
  Rig rig;
  StreamHandle attached = rig.attached_stream();
  StreamHandle busy = rig.streams.create_stream();
  const auto outgrow_the_budget = [&](std::size_t bytes) {
    rig.free(rig.use(bytes, busy), busy);
    rig.use(bytes);
  };
  rig.free(rig.use(kib), any_stream());
  outgrow_the_budget(chunk);
  rig.streams.set_capturing(attached, true);
  rig.free(rig.use(chunk), any_stream());
  outgrow_the_budget(2 * chunk);
  EXPECT_EQ(rig.machine->calls(Call::record_device), 0);
  rig.streams.set_capturing(attached, false);
  outgrow_the_budget(4 * chunk);
  EXPECT_EQ(rig.machine->calls(Call::record_device), 1);
}

TEST(StreamOrder, AStreamOfAnotherDeviceCanBeRecordedButNotAllocatedOn) {
  Rig rig({.devices = 2});
  sim::SimStreams& peer = rig.machine->device(1).streams();
  StreamHandle remote = peer.create_stream();
  EXPECT_TRUE(
      fails(Cause::invalid_argument, "another device", [&] { rig.allocate(chunk, remote); }));
  void* buffer = rig.use(chunk);
  record_stream(rig.allocator, buffer, remote);
  rig.launch(buffer, chunk, remote);
  rig.free(buffer);
  rig.streams.finish_all();
  EXPECT_NE(rig.use(chunk), buffer);
  peer.finish_all();
  EXPECT_EQ(rig.use(chunk), buffer);
}

TEST(StreamOrder, ShortLivedStreamsLeaveNothingBehind) {
  Rig rig;
  for (int i = 0; i < 5000; ++i) {
    StreamHandle stream = rig.streams.create_stream();
    rig.free(rig.use(512, stream), stream);
    rig.streams.finish(stream);
    rig.streams.destroy_stream(stream);
  }
  EXPECT_LE(rig.streams.event_count(), 128);
  EXPECT_EQ(rig.held(), 2 * mib);
  EXPECT_EQ(rig.machine->calls(Call::record_device), 0);
}

}  // namespace
}  // namespace snug
