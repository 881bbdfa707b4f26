// A request on SNUG_STREAM_ANY needs memory that no queued work uses, but not the host's order.
#include "support/rig.hpp"

namespace snug {
namespace {

void* allocate_idle(Rig& rig, std::size_t size) {
  void* pointer = rig.allocator.allocate(size, any_stream());
  rig.device.claim_for_host(to_address(pointer), size);
  return pointer;
}

TEST(IdleOrder, JoinsIdleHolesInAnAliasAndReleasesNoPage) {
  Rig rig;
  rig.checkerboard(8, 64 * mib);
  rig.streams.finish_all();
  allocate_idle(rig, 256 * mib);
  EXPECT_EQ(rig.held(), 512 * mib);
  EXPECT_EQ(rig.allocator.stats().counts.loans, 1);
  EXPECT_EQ(rig.machine->calls(sim::Call::release_page), 0);
}

TEST(IdleOrder, LeavesBusyHolesAlone) {
  Rig rig;
  rig.checkerboard(8, 64 * mib);
  allocate_idle(rig, 256 * mib);
  allocate_idle(rig, 64 * mib);
  EXPECT_EQ(rig.held(), (512 + 256 + 64) * mib);
}

TEST(IdleOrder, TheFastPathAsksNoStream) {
  Rig rig;
  void* busy = rig.use(kib);
  record_stream(rig.allocator, busy, rig.attached_stream());
  rig.launch(allocate_idle(rig, kib), kib, nullptr);
  rig.free(busy, any_stream());
  const std::uint64_t before = rig.allocator.stats().counts.event_calls;
  EXPECT_NE(allocate_idle(rig, kib), busy);
  EXPECT_EQ(rig.allocator.stats().counts.event_calls, before);
}

}  // namespace
}  // namespace snug
