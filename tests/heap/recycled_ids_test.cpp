// Drivers without stream ids, where a new stream may look just like a destroyed one.
#include "support/rig.hpp"

namespace snug {
namespace {

StreamHandle recycle(Rig& rig, StreamHandle stream) {
  rig.streams.destroy_stream(stream);
  return rig.streams.create_stream();
}

TEST(RecycledIds, TheNewStreamIsOrderedAfterTheOldOnesFrees) {
  Rig rig({.stream_ids = false});
  StreamHandle stream = rig.streams.create_stream();
  void* buffer = rig.use(mib, stream);
  rig.free(buffer, stream);
  ASSERT_EQ(recycle(rig, stream), stream);
  EXPECT_EQ(rig.use(mib, stream), buffer);
  EXPECT_EQ(rig.waits() + rig.machine->calls(sim::Call::record_device), 0);
}

TEST(RecycledIds, ARecordedStreamIsNotMistakenForItsSuccessor) {
  for (const bool attached : {false, true}) {
    Rig rig({.capacity = 2 * mib, .stream_ids = false});
    StreamHandle stream = attached ? rig.attached_stream() : rig.streams.create_stream();
    void* buffer = rig.allocate(2 * mib);
    record_stream(rig.allocator, buffer, stream);
    detach(HeapLock(rig.allocator), stream);
    rig.launch(buffer, mib, stream);
    rig.free(buffer, recycle(rig, stream));
    EXPECT_EQ(rig.use(2 * mib, stream), buffer);
  }
}

TEST(RecycledIds, ADeferredFreeIsNotCoveredByTheSuccessor) {
  Rig rig({.capacity = 2 * mib, .stream_ids = false});
  StreamHandle stream = rig.attached_stream();
  void* buffer = rig.allocate(2 * mib, stream);
  detach(HeapLock(rig.allocator), stream);
  rig.launch(buffer, mib, stream);
  attach(rig.allocator, recycle(rig, stream));
  rig.allocator.free_in_background(buffer);
  EXPECT_EQ(rig.use(2 * mib, stream), buffer);
}

TEST(RecycledIds, AStreamKeepsItsSegmentsFromOneAttachmentToTheNext) {
  Rig rig({.stream_ids = false}, with_segments);
  StreamHandle stream = rig.streams.create_stream();
  for (int i = 0; i < 20; ++i) {
    attach(rig.allocator, stream);
    rig.use(512, stream);
    detach(HeapLock(rig.allocator), stream);
  }
  EXPECT_EQ(rig.held(), 2 * mib);
}

TEST(RecycledIds, AnAttachedStreamCostsNoEvents) {
  Rig rig({.stream_ids = false});
  StreamHandle stream = rig.attached_stream();
  rig.free(rig.use(mib, stream), stream);
  const std::uint64_t before = rig.allocator.stats().counts.event_calls;
  for (int i = 0; i < 10; ++i) rig.free(rig.use(mib, stream), stream);
  EXPECT_EQ(rig.allocator.stats().counts.event_calls, before);
}

}  // namespace
}  // namespace snug
