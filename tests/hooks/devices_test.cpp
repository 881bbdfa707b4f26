// Several devices, and their peers.
#include "hooks/program.hpp"

namespace snug::stand_in {
namespace {

Stream stream_of(int device) {
  use_device(device);
  const Stream stream = new_stream();
  use_device(0);
  return stream;
}

bool reaches(Stream stream, Buffer buffer) {
  try {
    launch(stream, buffer.pointer(), buffer.size);
    return true;
  } catch (const std::exception&) {
    take_violations();
    return false;
  }
}

Result enable_peer(int device, int peer) {
  cuda::Context theirs = use_device(peer);
  use_device(device);
  const Result result = cuCtxEnablePeerAccess(theirs, 0);
  use_device(0);
  return result;
}

TEST(Devices, MemoryIsOfTheStreamsDeviceAndNoOtherIsStarted) {
  start();
  const Stream stream = stream_of(2);
  const Buffer buffer = use(served(allocate(mib, stream)), stream);
  EXPECT_EQ(device_of(buffer.pointer()), 2);
  EXPECT_EQ(device_of(served(allocate(mib, {})).pointer()), 0);
  free_on(stream, buffer);
  EXPECT_EQ(live_bytes(2), 0);
  use_device(2);
  const Buffer plain = allocate_plain(mib);
  EXPECT_EQ(device_of(plain.pointer()), 2);
  use_device(0);
  ok(cuMemFree_v2(plain.address));
  int current = -1;
  ok(cuCtxGetDevice(&current));
  EXPECT_EQ(current, 0);
  EXPECT_FALSE(has_started(1));
}

TEST(Devices, AHandleMayComeBackAsAStreamOfAnotherDevice) {
  const Stream first = start();
  free_on(first, allocate(mib, first));
  ok(cuStreamDestroy_v2(first.handle));
  const Stream second = stream_of(1);
  ASSERT_EQ(second.handle, first.handle);
  EXPECT_EQ(device_of(served(allocate(mib, second)).pointer()), 1);
}

TEST(Peers, AccessByContextCoversOldAndNewBuffers) {
  const Stream stream = start();
  const Stream peer = stream_of(1);
  const Buffer old = allocate_tensor(mib, stream);
  const Buffer old_plain = allocate_plain(mib);
  EXPECT_FALSE(reaches(peer, old));
  ok(enable_peer(1, 0));
  EXPECT_TRUE(reaches(peer, old) && reaches(peer, old_plain));
  EXPECT_TRUE(reaches(peer, allocate_plain(64 * mib)));
  EXPECT_FALSE(reaches(stream, allocate_tensor(mib, peer)));
  expect(cuda::error_peer_already_enabled, enable_peer(1, 0));
}

TEST(Peers, AccessMayBeEnabledBeforeThereIsAHeap) {
  const Stream stream = start();
  ok(enable_peer(1, 0));
  EXPECT_TRUE(reaches(stream_of(1), allocate_tensor(mib, stream)));
}

TEST(Peers, AccessThatTheDriverRefusesIsNotGiven) {
  const Buffer buffer = allocate(mib, start());
  expect(error_peer_unsupported, enable_peer(2, 0));
  const cuda::AccessDescription access{.location = {.id = 2}};
  expect(error_invalid_device, cuMemPoolSetAccess(default_pool(), &access, 1));
  EXPECT_FALSE(reaches(stream_of(2), buffer));
}

void expect_access_by_pool() {
  const Stream stream = start();
  const Stream peer = stream_of(1);
  const Buffer old = served(allocate(mib, stream));
  const cuda::AccessDescription access{.location = {.id = 1}};
  ok(cuMemPoolSetAccess(new_pool(), &access, 0));
  EXPECT_FALSE(reaches(peer, old));
  ok(cuMemPoolSetAccess(default_pool(), &access, 1));
  EXPECT_TRUE(reaches(peer, old) && reaches(peer, served(allocate(64 * mib, stream))));
  // The program has not made this call, whether or not the heap had to.
  ok(enable_peer(1, 0));
  expect(cuda::error_peer_already_enabled, enable_peer(1, 0));
}

TEST(Peers, AccessByPoolCoversOldAndNewBuffers) {
  expect_access_by_pool();
}

TEST(Peers, AccessByPoolCoversSegments) {
  setenv("SNUGALLOC_CONF", "strategy:segments", 1);
  expect_access_by_pool();
}

TEST(Peers, ABufferIsNotReusedUnderAPeersWork) {
  const Stream stream = start();
  const Stream peer = stream_of(1);
  ok(enable_peer(1, 0));
  for (const std::size_t size : small_and_large) {
    const Buffer buffer = allocate(size, stream);
    ok(cuStreamSynchronize(stream.handle));
    free_on(peer, use(buffer, peer));
    free_on(stream, use(served(allocate(size, stream)), stream));
  }
}

TEST(PlainPeers, ABufferIsNotReusedUnderAPeersWork) {
  start();
  const Stream peer = stream_of(1);
  ok(enable_peer(1, 0));
  for (const std::size_t size : small_and_large) {
    ok(cuMemFree_v2(use(allocate_plain(size), peer).address));
    const Buffer next = served(allocate_plain(size));
    claim_for_host(next.pointer(), size);
    ok(cuMemFree_v2(next.address));
  }
}

// The driver's own plain memory needs no access for that, but mapped pages do.
TEST(PlainPeers, AnyCopyReachesBuffersOfTwoDevices) {
  const Stream stream = start();
  const Buffer from = served(allocate_plain(kib));
  use_device(2);
  const Buffer to = served(allocate_plain(kib));
  byte_at(from.pointer()) = std::byte{42};
  use_device(1);
  const Stream unrelated = new_stream();
  begin_graph(unrelated);
  ok(cuMemcpyAsync(to.address, from.address, kib, stream.handle));
  end_graph(unrelated);
  EXPECT_TRUE(byte_at(to.pointer()) == std::byte{42});
  EXPECT_TRUE(is_busy(stream));
}

TEST(Reset, OtherDevicesGoOn) {
  const Stream stream = start();
  const Stream peer = stream_of(1);
  ok(enable_peer(1, 0));
  const Buffer plain = allocate_plain(mib);
  free_on(peer, use(allocate(most_of_device, stream), peer));
  use(allocate(mib, stream), stream);
  ok(cuDevicePrimaryCtxReset_v2(1));
  expect(error_invalid_device, cuDevicePrimaryCtxReset_v2(device_count));
  EXPECT_TRUE(is_busy(stream));
  use(served(allocate(most_of_device, stream)), stream);
  ok(cuStreamSynchronize(stream.handle));
  ok(cuMemFree_v2(plain.address));
  EXPECT_FALSE(has_started(1));
}

}  // namespace
}  // namespace snug::stand_in
