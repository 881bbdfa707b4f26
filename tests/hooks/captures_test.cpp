// Graph captures that the program begins, and of which it tells the heap nothing.
#include "hooks/program.hpp"

namespace snug::stand_in {
namespace {

TEST(Captures, AllocationsBecomeNodesOfTheGraph) {
  const Stream stream = start();
  free_on(stream, served(allocate(mib, stream)));
  begin_graph(stream);
  const Buffer node = allocate(mib, stream);
  EXPECT_FALSE(is_served(node));
  free_on(stream, node);
  end_graph(stream);
  served(allocate(mib, stream));
}

TEST(Captures, AGraphCannotFreeAServedBuffer) {
  const Stream stream = start();
  const Buffer buffer = allocate(mib, stream);
  begin_graph(stream);
  expect(cuda::error_invalid_value, cuMemFreeAsync(buffer.address, stream.handle));
  end_graph(stream);
  free_on(stream, served(buffer));
}

TEST(Captures, TheThreadsDefaultStreamIsCapturedToo) {
  start();
  const Stream own{0, to_pointer(cuda::stream_per_thread)};
  const Buffer before = allocate(mib, own);
  ok(cuStreamBeginCapture_v2_ptsz(nullptr, capture_mode_global));
  Buffer node;
  ok(cuMemAllocAsync_ptsz(&node.address, mib, nullptr));
  EXPECT_FALSE(is_served(node));
  ok(cuMemFree_v2(before.address));
  void* graph = nullptr;
  ok(cuStreamEndCapture_ptsz(nullptr, &graph));
  EXPECT_EQ(is_served(allocate_plain(mib)), serves_plain());
}

TEST(Captures, TheLegacyStreamIsRefusedAsByTheDriver) {
  start();
  const Buffer buffer = allocate(mib, {});
  begin_graph(new_stream(0));
  DevicePointer address = 0;
  expect(cuda::error_capture_implicit, cuMemFreeAsync(buffer.address, nullptr));
  expect(cuda::error_capture_implicit, cuMemAllocAsync(&address, mib, nullptr));
  served(buffer);
}

// The free on the stream that is then captured has no event yet.
TEST(Captures, OtherStreamsAreServedAndBreakNone) {
  const Stream captured = start();
  const Stream other = new_stream();
  for (const std::size_t size : small_and_large) {
    free_on(captured, use(allocate(size, captured), captured));
    begin_graph(captured);
    free_on(other, use(served(allocate(size, other)), other));
    ok(cuMemPoolTrimTo(default_pool(), 0));
    free_bytes();
    end_graph(captured);
  }
}

TEST(Captures, AFrameworksCallsBreakNone) {
  const Stream captured = start();
  const Stream other = new_stream();
  const Buffer tensor = use(allocate_tensor(64 * mib, other), other);
  begin_graph(captured);
  // Each of these would otherwise wait for the whole device.
  ok(snug_free(heap(), tensor.pointer(), SNUG_STREAM_ANY));
  ok(snug_trim(heap(), 0, 0));
  use(allocate_tensor(64 * mib, {}), {});
  end_graph(captured);
}

TEST(Captures, OneThatBeganBeforeTheHeapIsKnownToIt) {
  const Stream captured = start();
  const Stream other = new_stream();
  begin_graph(captured);
  ok(cuMemFree_v2(use(served(allocate(64 * mib, other)), other).address));
  ok(snug_trim(heap(), 0, 0));
  end_graph(captured);
}

// While the hooks believe in a capture, such memory cannot be used again.
void expect_no_capture(Stream stream) {
  ok(cuMemFree_v2(use(served(allocate(most_of_device, stream)), stream).address));
  ok(cuMemFree_v2(use(served(allocate(most_of_device, {})), {}).address));
}

TEST(Captures, OneThatIsRefusedInvalidatedOrDestroyedIsOver) {
  const Stream stream = start();
  expect(error_capture_unsupported, cuStreamBeginCapture_v2(nullptr, capture_mode_global));
  expect_no_capture(stream);

  begin_graph(stream);
  expect(error_capture_unsupported, cuStreamSynchronize(stream.handle));
  void* graph = nullptr;
  expect(error_capture_invalidated, cuStreamEndCapture(stream.handle, &graph));
  expect_no_capture(stream);

  const Stream gone = new_stream();
  begin_graph(gone);
  ok(cuStreamDestroy_v2(gone.handle));
  expect_no_capture(stream);
}

TEST(Captures, OneThatCannotBeBegunAgainOrEndedGoesOn) {
  const Stream stream = start();
  const Buffer buffer = allocate(64 * mib, {});
  begin_graph(stream);
  expect(error_illegal_state, cuStreamBeginCapture_v2(stream.handle, capture_mode_global));
  fail_call("cuStreamEndCapture", error_unknown);
  void* graph = nullptr;
  expect(error_unknown, cuStreamEndCapture(stream.handle, &graph));
  ok(cuMemFree_v2(buffer.address));
  ok(snug_trim(heap(), 0, 0));
  end_graph(stream);
}

}  // namespace
}  // namespace snug::stand_in
