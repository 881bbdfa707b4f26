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
  PerZone<std::size_t> buffers;
  PerZone<std::size_t> live;
  PerZone<std::size_t> allocated;
  PerZone<std::size_t> active;
  live_.for_each([&](const Block& block) {
    SNUG_CHECK(block.state == BlockState::live && block.shared == users_.contains(&block));
  });
  for (const Pending& pending : pending_) SNUG_CHECK(pending.block->state == BlockState::pending);
  for_each_active([&](const Block& block) {
    if (block.arena->asleep) return;
    const Zone zone = zone_of(block.requested);
    active[zone] += block.size;
    if (block.state != BlockState::live) return;
    ++buffers[zone];
    live[zone] += block.requested;
    allocated[zone] += block.size;
  });
  const Stats& stats = books_.stats;
  verify_counter(stats.buffers, buffers);
  verify_counter(stats.live, live);
  verify_counter(stats.allocated, allocated);
  verify_counter(stats.active, active);

  std::size_t held = 0;
  const auto verify_arena = [&](const Arena& arena) {
    Audit found;
    std::size_t own_allocated = 0;
    for_each_active([&](const Block& block) {
      if (block.arena != &arena) return;
      found.active += block.size;
      found.loans += block.loan ? 1 : 0;
      own_allocated += block.state == BlockState::live ? block.size : 0;
    });
    const Audit audit = arena.strategy->verify();
    SNUG_CHECK(audit.active == found.active && audit.loans == found.loans);
    SNUG_CHECK(audit.active == arena.account.active && audit.held == arena.account.held());
    SNUG_CHECK(own_allocated == arena.account.allocated);
    held += audit.held;
  };
  verify_arena(main_);
  for (const auto& [pool, arena] : pools_) verify_arena(arena);
  SNUG_CHECK(held == stats.held.all.current() && held <= books_.limits.hard);
}

}  // namespace snug
