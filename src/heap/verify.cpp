// The heap's validity walker.
#include "base/check.hpp"
#include "heap/heap.hpp"

namespace snug {
namespace {

void verify_counter(const ZonedCounter& counter, PerZone<std::size_t> bytes) {
  for (const Zone zone : zones) SNUG_CHECK(counter.by_zone[zone].current() == bytes[zone]);
  SNUG_CHECK(counter.all.current() == bytes[Zone::small] + bytes[Zone::large]);
}

}  // namespace

void Heap::verify() const {
  PerZone<std::size_t> live;
  PerZone<std::size_t> allocated;
  PerZone<std::size_t> active;
  std::size_t loans = 0;
  const auto count_active = [&](const Block& block) {
    active[zone_of(block.requested)] += block.size;
    loans += block.loan ? 1 : 0;
  };
  live_.for_each([&](const Block& block) {
    SNUG_CHECK(block.state == BlockState::live && block.shared == users_.contains(&block));
    live[zone_of(block.requested)] += block.requested;
    allocated[zone_of(block.requested)] += block.size;
    count_active(block);
  });
  for (const Pending& pending : pending_) {
    SNUG_CHECK(pending.block->state == BlockState::pending);
    count_active(*pending.block);
  }
  verify_counter(stats_.live, live);
  verify_counter(stats_.allocated, allocated);
  verify_counter(stats_.active, active);

  const Audit audit = strategy_->verify();
  SNUG_CHECK(audit.active == stats_.active.all.current() && audit.loans == loans);
  SNUG_CHECK(audit.held == stats_.held.all.current() && audit.held <= limits_.hard);
}

}  // namespace snug
