#include <random>

#include "support/rig.hpp"

namespace snug {
namespace {

TEST(Placement, NothingIsReservedBeforeFirstUse) {
  Rig rig;
  EXPECT_EQ(rig.allocator.allocate(0, nullptr), nullptr);
  rig.free(nullptr);
  record_stream(rig.allocator, nullptr, nullptr);
  EXPECT_EQ(rig.device.memory().outstanding(), sim::Outstanding());
}

TEST(Placement, BlocksArePackedAt512Bytes) {
  Rig rig;
  const Address first = to_address(rig.allocate(1));
  EXPECT_EQ(first % 512, 0);
  EXPECT_EQ(to_address(rig.allocate(513)), first + 512);
  EXPECT_EQ(to_address(rig.allocate(512)), first + 1536);
}

TEST(Placement, TheSmallestHoleThatFitsIsTaken) {
  Rig rig;
  std::vector<void*> holes;
  for (const std::size_t size : {40 * mib, 10 * mib, 20 * mib}) {
    holes.push_back(rig.allocate(size));
    rig.allocate(22 * mib);
  }
  for (void* hole : holes) rig.free(hole);
  EXPECT_EQ(rig.allocate(15 * mib), holes[2]);
  EXPECT_EQ(rig.allocate(10 * mib), holes[1]);
}

TEST(Placement, FreesCoalesceInAnyOrder) {
  Rig rig;
  std::vector<void*> buffers(100);
  for (void*& buffer : buffers) buffer = rig.allocate(3 * mib);
  void* start = buffers.front();
  std::ranges::shuffle(buffers, std::mt19937(1));
  for (void* buffer : buffers) rig.free(buffer);
  const std::uint64_t calls = rig.allocator.stats().counts.driver_calls;
  EXPECT_EQ(rig.allocate(300 * mib), start);
  EXPECT_EQ(rig.allocator.stats().counts.driver_calls, calls);
}

TEST(Placement, AlignedRequestsSettleWithoutGrowing) {
  for (std::size_t alignment = 1; alignment <= max_alignment; alignment *= 4) {
    for (const std::size_t size : {std::size_t{100}, 5 * mib}) {
      Rig rig;
      rig.allocate(size);
      rig.free(rig.allocate(size, nullptr, alignment));
      const std::size_t held = rig.held();
      EXPECT_LE(held, (2 * size) + (4 * mib));
      EXPECT_EQ(to_address(rig.allocate(size, nullptr, alignment)) % alignment, 0);
      EXPECT_EQ(rig.held(), held);
    }
  }
}

TEST(Placement, ManyLiveBlocksAreAllFoundAgain) {
  Rig rig;
  std::vector<void*> buffers(100'000);
  for (void*& buffer : buffers) buffer = rig.allocator.allocate(512, nullptr);
  EXPECT_EQ(rig.held(), align_up(512 * buffers.size(), 2 * mib));
  for (void* buffer : buffers) rig.free(buffer);
  EXPECT_EQ(rig.allocator.stats().live.all.current(), 0);
}

}  // namespace
}  // namespace snug
