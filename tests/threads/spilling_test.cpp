#include <random>

#include "api/handle.hpp"
#include "support/hooked_launch.hpp"
#include "support/rig.hpp"
#include "support/threads.hpp"

namespace snug {
namespace {

// One thread's buffers, which together exceed the device, on a stream of its own.
class SpillingThread {
 public:
  SpillingThread(Handles& handles, sim::SimDevice& device, std::size_t seed)
      : handles_(handles),
        device_(device),
        stream_(device.streams().create_stream()),
        random_(seed) {
    for (Marked& buffer : buffers_) renew(buffer);
  }

  void step() {
    Marked& buffer = buffers_.at(random_() % buffers_.size());
    check(buffer);
    if (random_() % 4 == 0) {
      EXPECT_EQ(snug_free(allocator(), to_pointer(buffer.address), stream_), SNUG_OK);
      renew(buffer);
    }
    const HookedLaunch hooked(handles_.runtime.spilling,
                              {.words = {&buffer.address, random_() % 2}});
    device_.launch(stream_, buffer.address, buffer.size);
  }

  // It is refused while another thread captures.
  void make_resident() {
    const void* pointer = to_pointer(buffers_.front().address);
    const snug_status status = snug_make_resident(allocator(), 0, &pointer, 1);
    EXPECT_TRUE(status == SNUG_OK || status == SNUG_ERROR_UNSUPPORTED) << snug_last_error();
  }

 private:
  struct Marked : Span {
    std::uint64_t mark = 0;

    [[nodiscard]] std::array<void*, 2> places() const {
      return {to_pointer(address), to_pointer(end() - sizeof(mark))};
    }
  };

  snug_allocator* allocator() { return &handles_.handle(); }

  void copy(void* to, const void* from) {
    EXPECT_EQ(snug_copy(allocator(), to, from, sizeof(Marked::mark), 0, stream_, 0), SNUG_OK)
        << snug_last_error();
  }

  void renew(Marked& buffer) {
    buffer.size = random_() % 4 == 0 ? kib : (8 + (random_() % 40)) * mib;
    buffer.address = to_address(handles_.runtime.heaps.at(0).allocate(buffer.size, stream_));
    buffer.mark = random_();
    for (void* place : buffer.places()) copy(place, &buffer.mark);
  }

  void check(const Marked& buffer) {
    for (const void* place : buffer.places()) {
      std::uint64_t found = 0;
      copy(&found, place);
      EXPECT_EQ(found, buffer.mark);
    }
  }

  Handles& handles_;
  sim::SimDevice& device_;
  StreamHandle stream_;
  std::mt19937_64 random_;
  std::array<Marked, 6> buffers_;
};

TEST(Threads, LaunchAllocateAndCopyWhilePagesMove) {
  const auto machine = std::make_shared<sim::SimBackend>(sim::Options{.capacity = 128 * mib});
  {
    Handles handles(machine, {.spill = 16 * gib});
    Instance& runtime = handles.runtime;
    LockedHeap& heap = runtime.heaps.at(0);
    const PoolId pool = runtime.pools().add({});
    const auto capture = [&] {
      runtime.graphs.begin_capture(pool, 0);
      const std::uint64_t moves = heap.stats().counts.moves;
      std::this_thread::yield();
      EXPECT_EQ(heap.stats().counts.moves, moves);
      runtime.graphs.end_capture(pool, 0);
    };
    on_threads([&](std::size_t index) {
      SpillingThread thread(handles, machine->device(0), index);
      for (int step = 0; step < 100; ++step) {
        thread.step();
        if (step % 8 != 0) continue;
        if (index == 0) capture();
        if (index == 1) thread.make_resident();
        if (index == 2) runtime.spilling.make_way(0, 32 * mib);
        if (index == 3) trim(heap, 0);
      }
    });
    EXPECT_GT(heap.stats().counts.moves, 0);
    verify(*HeapLock(heap));
  }
  EXPECT_EQ(machine->violations(), std::vector<std::string>());
  EXPECT_EQ(machine->device(0).memory().outstanding(), sim::Outstanding());
}

}  // namespace
}  // namespace snug
