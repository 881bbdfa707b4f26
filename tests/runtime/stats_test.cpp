#include <array>

#include "support/rig.hpp"

namespace snug {
namespace {

using Figures = std::array<std::uint64_t, 4>;

Figures figures(const Counter& counter) {
  return {counter.current(), counter.peak(), counter.added(), counter.removed()};
}

TEST(Statistics, CountEachMeasureBySizeAndInAll) {
  Rig rig;
  rig.free(rig.allocate(mib));  // Still small.
  rig.allocate(100);
  void* large = rig.allocate(mib + 1);
  record_stream(rig.allocator, large, rig.streams.create_stream());
  rig.free(large);

  const Stats stats = rig.allocator.stats();
  constexpr std::size_t rounded = mib + 512;
  EXPECT_EQ(figures(stats.live.by_zone[Zone::small]), (Figures{100, mib, mib + 100, mib}));
  EXPECT_EQ(figures(stats.live.by_zone[Zone::large]), (Figures{0, mib + 1, mib + 1, mib + 1}));
  EXPECT_EQ(stats.live.all.peak(), mib + 101);
  EXPECT_EQ(figures(stats.allocated.by_zone[Zone::large]), (Figures{0, rounded, rounded, rounded}));
  EXPECT_EQ(figures(stats.active.by_zone[Zone::large]), (Figures{rounded, rounded, rounded, 0}));
  EXPECT_EQ(figures(stats.held.all), (Figures{4 * mib, 4 * mib, 4 * mib, 0}));
  EXPECT_EQ(stats.pending(), rounded);
  EXPECT_EQ(stats.cached(), (4 * mib) - rounded - 512);
  EXPECT_EQ(stats.counts.allocations, 3);
  EXPECT_EQ(stats.counts.frees, 2);
}

TEST(Statistics, PeaksAndTotalsAreResetSeparately) {
  Rig rig;
  void* kept = rig.allocate(4 * mib);
  rig.free(rig.allocate(8 * mib));
  trim(rig.allocator, 0);
  HeapLock(rig.allocator)->stats.reset_totals();
  EXPECT_EQ(figures(rig.allocator.stats().held.all), (Figures{4 * mib, 12 * mib, 0, 0}));
  rig.free(kept);
  HeapLock(rig.allocator)->stats.reset_peaks();
  EXPECT_EQ(figures(rig.allocator.stats().live.all), (Figures{0, 0, 0, 4 * mib}));
  EXPECT_EQ(rig.allocator.stats().held.all.peak(), 4 * mib);
}

TEST(Statistics, DriverCallsAreThoseTheDriverSaw) {
  Rig rig;
  const auto seen = [&] {
    std::uint64_t total = 0;
    for (auto call = 0; call <= static_cast<int>(sim::Call::unmap); ++call) {
      total += rig.machine->calls(static_cast<sim::Call>(call));
    }
    return total;
  };
  const std::uint64_t at_start = seen();
  rig.checkerboard(8, gib);
  rig.free(rig.use(3 * gib));
  trim(rig.allocator, 0);
  EXPECT_EQ(rig.allocator.stats().counts.driver_calls, seen() - at_start);
}

TEST(Devices, HaveSeparateHeapsAndFreeByPointerAlone) {
  Rig rig({.devices = 3, .capacity = gib});
  Instance& runtime = *rig.runtime;
  rig.checkerboard(16, 64 * mib);
  void* loan = rig.allocate(512 * mib);
  void* other = runtime.heaps.at(2).allocate(gib, nullptr);
  EXPECT_EQ(&runtime.heaps.of(loan), &runtime.heaps.at(0));
  EXPECT_TRUE(fails(Cause::invalid_pointer, "on sim device 0", [&] { rig.free(other); }));
  runtime.heaps.of(other).free(other, nullptr);
  EXPECT_EQ(runtime.heaps.at(2).stats().cached(), gib);
  EXPECT_EQ(runtime.heaps.at(1).stats().held.all.peak(), 0);
  EXPECT_TRUE(
      fails(Cause::invalid_pointer, "no live buffer", [&] { runtime.free(&rig, nullptr); }));
  EXPECT_TRUE(
      fails(Cause::invalid_device, "the sim backend has 3 devices", [&] { runtime.heaps.at(3); }));
}

}  // namespace
}  // namespace snug
