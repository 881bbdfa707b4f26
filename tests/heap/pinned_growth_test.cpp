// Pinned memory beside a device that is busy with other work.
#include <deque>
#include <random>

#include "support/rig.hpp"

namespace snug {
namespace {

struct BusyRig : Rig {
  explicit BusyRig(const sim::Options& options = {}) : Rig(options, {}, Kind::pinned) {}

  // The kernel runs until the test ends.
  void start_kernel(int index = 0) const {
    machine->device(index).launch(nullptr,
                                  to_address(runtime->heaps.at(index).allocate(mib, nullptr)), mib);
  }
  void drop(void* buffer) const { runtime->free_unused(buffer, Kind::pinned); }
};

TEST(PinnedGrowth, Case18AnOutgrownBufferWaitsForNoKernelAndHoldsLittle) {
  for (const int busy_device : {0, 1}) {
    BusyRig rig({.devices = 2});
    rig.start_kernel(busy_device);
    for (std::size_t size = 12; size <= 104; size += 4) rig.drop(rig.allocate_for_host(size * mib));
    EXPECT_EQ(rig.machine->stalls(), 0);
    EXPECT_LE(rig.held(), 400 * mib);
  }
}

TEST(PinnedGrowth, AnIdleDeviceTakesOutgrownSegmentsBack) {
  BusyRig rig;
  for (std::size_t size = 100; size <= 500; size += 4) rig.drop(rig.allocate_for_host(size * mib));
  EXPECT_LE(rig.allocator.stats().held.all.peak(), 1100 * mib);
}

TEST(PinnedGrowth, Case20AFinishedBufferIsReusedWhileTheDefaultStreamComputes) {
  BusyRig rig;
  rig.start_kernel();
  StreamHandle copies = rig.attached_stream();
  for (int batch = 0; batch < 40; ++batch) {
    void* buffer = rig.allocate_for_host(32 * mib);
    rig.launch(buffer, 32 * mib, copies);
    record_stream(rig.allocator, buffer, copies);
    if (batch % 2 == 0) rig.streams.finish(copies);
    rig.drop(buffer);
    if (batch % 4 == 1) rig.streams.finish(copies);
  }
  EXPECT_EQ(rig.held(), 64 * mib);
}

TEST(PinnedGrowth, ALoadersBatchesTakeNoMoreThanPowersOfTwoWould) {
  constexpr std::size_t under_way = 10;
  for (const std::size_t spread : {std::size_t{1}, 8 * mib}) {
    BusyRig rig;
    std::mt19937_64 random(1);
    std::deque<void*> batches;
    for (int batch = 0; batch < 300; ++batch) {
      batches.push_back(rig.allocate_for_host((20 * mib) + (random() % spread)));
      if (batches.size() < under_way) continue;
      if (batch < 20) rig.start_kernel();
      rig.drop(batches.front());
      batches.pop_front();
    }
    // The first two segments are exact, and may be too small for later batches.
    EXPECT_LE(rig.held(), spread == 1 ? under_way * 20 * mib : (under_way + 2) * 32 * mib);
    EXPECT_EQ(rig.machine->stalls(), 0);
  }
}

}  // namespace
}  // namespace snug
