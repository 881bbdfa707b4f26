// Pinned memory beside a device that is busy with other work.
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

}  // namespace
}  // namespace snug
