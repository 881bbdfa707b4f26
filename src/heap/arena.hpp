#pragma once

#include "heap/recent_use.hpp"
#include "placement/strategy.hpp"

namespace snug {

struct ArenaPlan {
  PoolId pool = no_pool;
  std::string tag;
  StrategyName strategy = StrategyName::paged;
  Pin pin = Pin::none;                 // To begin with.
  std::shared_ptr<Memory> own_memory;  // Null for the heap's.
  Spill spill = Spill::as_needed;
};

// A released arena serves no new request, and goes once it is empty. The buffers of one that is
// asleep are left out of the heap's statistics.
enum class ArenaState : std::uint8_t { open, released, asleep, released_asleep };

// The addresses and pages of one pool on one device, or those of a heap outside all pools. Memory
// passes between arenas only by way of the driver.
struct Arena {
  Arena(ArenaPlan chosen, HeapWide& heap, Memory& memory, const StreamOrder& order)
      : plan(std::move(chosen)), usage(plan.pool, heap), budget(memory, order, usage) {
    usage.pin = plan.pin;
    if (plan.strategy == StrategyName::paged && plan.pin != Pin::pages) usage.spill = plan.spill;
  }

  [[nodiscard]] bool asleep() const { return state >= ArenaState::asleep; }
  [[nodiscard]] bool released() const {
    return state == ArenaState::released || state == ArenaState::released_asleep;
  }
  // Whether the same calls must give the same layout, however far the device has come.
  [[nodiscard]] bool in_lockstep() const {
    return plan.pin == Pin::pages && plan.strategy != StrategyName::paged && !released();
  }
  [[nodiscard]] bool may_release() const { return !usage.pinned() && !asleep(); }

  // The event for one of its buffers.
  [[nodiscard]] HeapEvent event(Change change, const Block& block,
                                const Request& request = {}) const {
    return {change, {block.address, block.size}, zone_of(block.requested), plan.pool, &block,
            request};
  }

  const ArenaPlan plan;
  Usage usage;
  Budget budget;
  std::unique_ptr<Strategy> strategy;
  std::uint64_t serial = 0;  // No other arena of the heap ever has the same.
  ArenaState state = ArenaState::open;
  Mark last_launch;  // Once released, it stays pinned until this has passed.
  PerZone<RecentUse> recent_use;
  PerZone<std::size_t> counted;  // A pool's share of the allocated bytes in the statistics.
};

}  // namespace snug
