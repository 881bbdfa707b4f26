#include "support/rig.hpp"

namespace snug {
namespace {

using sim::Call;

TEST(Paging, PagesGrowWithTheHeap) {
  Rig rig;
  rig.allocate(100);
  EXPECT_EQ(rig.held(), 2 * mib);
  rig.allocate(64 * mib);
  EXPECT_EQ(rig.machine->calls(Call::create_page), 1 + 5);
  rig.allocate(16 * gib);
  EXPECT_EQ(rig.machine->calls(Call::create_page), 1 + 5 + 512);
}

TEST(Paging, PagesAreSmallerWhereRoomIsShort) {
  const auto pages_for_16_gib = [](const sim::Options& machine, const Settings& settings) {
    Rig rig(machine, settings);
    rig.allocate(16 * gib);
    return rig.machine->calls(Call::create_page);
  };
  EXPECT_EQ(pages_for_16_gib({.capacity = 80 * gib}, {}), 512);
  EXPECT_EQ(pages_for_16_gib({.capacity = 24 * gib}, {}), 4096);
  EXPECT_EQ(pages_for_16_gib({}, {.hard_limit = 24 * gib}), 4096);
}

TEST(Paging, ALargeRequestGrowsPastAFewSmallHolesUnlessALimitForbids) {
  for (const bool limited : {false, true}) {
    Rig rig({}, {.hard_limit = limited ? 16 * gib : unlimited});
    rig.allocate(8 * gib);
    rig.checkerboard(2, 12 * mib);
    rig.allocate((8 * gib) - (12 * mib));
    EXPECT_EQ(rig.allocator.stats().counts.loans, limited ? 1 : 0);
  }
}

TEST(Paging, HolesAreLentUnderQueuedWorkWithoutWaiting) {
  Rig rig;
  rig.checkerboard(16, 64 * mib);
  rig.use(512 * mib);
  EXPECT_EQ(rig.held(), gib);
  EXPECT_EQ(rig.waits(), 0);
  EXPECT_EQ(rig.machine->calls(Call::unmap), 0);
}

TEST(Paging, ALoanUsesThePartsOfPagesAtItsEnds) {
  Rig rig({}, {.hard_limit = 64 * mib});
  rig.free(rig.allocate(64 * mib));
  rig.allocate(3 * mib);
  void* first = rig.allocate(17 * mib);
  rig.allocate(8 * mib);
  void* second = rig.allocate(19 * mib);
  rig.allocate(17 * mib);
  rig.free(first);
  rig.free(second);
  rig.allocate(36 * mib);
  EXPECT_EQ(rig.allocator.stats().cached(), 0);
}

TEST(Paging, ARepeatedLoanCallsNoDriver) {
  Rig rig;
  rig.checkerboard(16, 64 * mib);
  rig.free(rig.use(400 * mib));
  const Counts before = rig.allocator.stats().counts;
  for (int i = 0; i < 10; ++i) {
    rig.free(rig.use(64 * mib));
    rig.free(rig.use((400 - static_cast<std::size_t>(i)) * mib));
  }
  const Counts after = rig.allocator.stats().counts;
  EXPECT_EQ(after.loans, before.loans + 10);
  EXPECT_EQ(after.driver_calls, before.driver_calls);
  EXPECT_EQ(after.event_calls, before.event_calls);
}

TEST(Paging, WithoutAliasesAMoveWaitsForTheStream) {
  Rig rig(without_aliases());
  rig.checkerboard(16, 64 * mib);
  rig.use(512 * mib);
  EXPECT_LE(rig.allocator.stats().held.all.peak(), gib + (16 * mib));
  EXPECT_EQ(rig.machine->calls(sim::Call::wait_until), 1);
  EXPECT_EQ(rig.waits(), 0);
}

TEST(Paging, SmallBlocksTakeOverIdleLargePages) {
  Rig rig;
  rig.free(rig.allocate(gib));
  for (int i = 0; i < 1024; ++i) rig.allocate(mib);
  EXPECT_LE(rig.allocator.stats().held.all.peak(), gib + (gib / 40));
}

TEST(Paging, AGapIsFoundAmongThousandsBeforeAnotherRangeIsReserved) {
  sim::Options options;
  options.traits.range_size = 32 * gib;
  Rig rig(options);
  void* first = rig.allocate(768 * mib);
  rig.checkerboard(2000, 16 * mib);
  rig.free(first);
  trim(rig.allocator, 0);
  EXPECT_EQ(rig.allocate(512 * mib), first);
  EXPECT_EQ(rig.outstanding().reserved_bytes, 32 * gib);
}

TEST(Paging, WhenMemoryIsShortFreeBytesAboveAWideGapAreUsed) {
  Rig rig(without_aliases());
  rig.allocate(6 * mib);
  rig.free(rig.allocate(1200 * mib));
  void* most = rig.allocate(1198 * mib);
  rig.allocate(2 * mib);
  rig.free(most);
  trim(rig.allocator, 0);
  const std::size_t cached = rig.allocator.stats().cached();
  ASSERT_GT(cached, 0);
  set_hard_limit(rig.allocator, rig.held() + (4 * mib));
  EXPECT_NO_THROW(rig.allocate(cached + (4 * mib)));
}

TEST(Paging, FurtherRangesAreReservedAndGivenBack) {
  sim::Options options;
  options.traits.range_size = 64 * mib;
  Rig rig(options);
  std::vector<void*> buffers;
  for (const std::size_t size : {40 * mib, 40 * mib, 200 * mib})
    buffers.push_back(rig.allocate(size));
  EXPECT_EQ(rig.device.memory().outstanding().reserved_bytes, (64 + 64 + 200) * mib);
  for (void* buffer : buffers) rig.free(buffer);
  rig.free(rig.allocate(280 * mib));
  EXPECT_EQ(rig.held(), 280 * mib);
  trim(rig.allocator, 0);
  EXPECT_EQ(rig.device.memory().outstanding(), sim::Outstanding());
}

TEST(Paging, ScarceAddressesGiveSmallerRanges) {
  Rig rig({.address_space = gib});
  rig.allocate(300 * mib);
  rig.allocate(100);
  EXPECT_EQ(rig.held(), 302 * mib);
  EXPECT_TRUE(fails(Cause::out_of_memory, "out of address space", [&] { rig.allocate(gib); }));
}

}  // namespace
}  // namespace snug
