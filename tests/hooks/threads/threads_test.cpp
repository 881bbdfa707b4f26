// Threads that call the hooks side by side.
#include "support/threads.hpp"
#include <atomic>
#include "hooks/program.hpp"

namespace snug::stand_in {
namespace {

TEST(HookedThreads, EachHasADefaultStreamOfItsOwn) {
  start();
  const Stream own{0, to_pointer(cuda::stream_per_thread)};
  for (const std::size_t size : {4 * kib, 4 * kib, most_of_device, most_of_device}) {
    // It ends with its work still queued.
    const std::jthread thread([&] {
      use_device(0);
      Buffer buffer{.size = size};
      ok(cuMemAllocAsync_ptsz(&buffer.address, size, nullptr));
      EXPECT_NO_THROW(use(served(buffer), own));
      ok(cuMemFreeAsync_ptsz(buffer.address, nullptr));
    });
  }
}

// They also meet in the first hooked call, and in setting the heap up.
TEST(HookedThreads, StreamsComeAndGoOnAllDevices) {
  ok(cuInit(0));
  on_threads([](std::size_t index) {
    use_device(static_cast<int>(index % device_count));
    for (std::size_t round = 1; round <= 20; ++round) {
      const Stream stream = new_stream();
      for (const std::size_t size : {round * kib, round * mib, round * kib}) {
        free_on(stream, use(served(allocate(size, stream)), stream));
      }
      const Buffer plain = allocate_plain(round * kib);
      claim_for_host(plain.pointer(), plain.size);
      ok(cuMemFree_v2(plain.address));
      free_bytes();
      if (round % 4 == 0) ok(cuMemPoolTrimTo(default_pool(stream.device), 0));
      ok(cuStreamDestroy_v2(stream.handle));
    }
  });
  EXPECT_EQ(live_bytes(0) + live_bytes(1) + live_bytes(2) + own_allocations(), 0);
}

TEST(HookedThreads, TheyFreeEachOthersBuffers) {
  start();
  std::atomic<DevicePointer> passed = 0;
  on_threads([&](std::size_t /*index*/) {
    use_device(0);
    const Stream stream = new_stream();
    for (int round = 0; round < 40; ++round) {
      const Buffer mine = use(allocate(mib, stream), stream);
      ok(cuStreamSynchronize(stream.handle));
      const Buffer theirs{passed.exchange(mine.address), mib};
      if (theirs.address != 0) free_on(stream, use(theirs, stream));
    }
  });
  std::size_t used = 0;
  ok(cuMemPoolGetAttribute(default_pool(), pool_used, &used));
  EXPECT_EQ(used, mib);
  EXPECT_EQ(live_bytes(), mib);
}

// A plain free waits for the device, and a stream-ordered one's needs an event on all of it.
TEST(HookedThreads, NoFreeBreaksAnotherThreadsCapture) {
  start();
  constexpr std::size_t rounds = 30;
  std::vector<Buffer> buffers;
  while (buffers.size() < thread_count * rounds) {
    const bool plain = serves_plain() && buffers.size() % 2 == 0;
    buffers.push_back(plain ? allocate_plain(kib) : allocate(kib, {}));
  }
  on_threads([&](std::size_t index) {
    use_device(0);
    const Stream stream = new_stream();
    for (std::size_t round = 0; round < rounds; ++round) {
      free_on(stream, use(served(allocate(mib, stream)), stream));
      if (index % 4 == 0) begin_graph(stream);
      std::this_thread::yield();
      ok(cuMemFree_v2(buffers[(index * rounds) + round].address));
      if (index % 4 == 0) end_graph(stream);
    }
  });
  EXPECT_EQ(live_bytes(), 0);
}

}  // namespace
}  // namespace snug::stand_in
