#pragma once

#include <memory>
#include <string>
#include <utility>

#include "heap/debug/quarantine.hpp"

namespace snug {

struct ArenaPlan {
  PoolId pool = no_pool;
  std::string tag;
  StrategyName strategy = StrategyName::paged;
  bool keeps_pages = false;
  std::shared_ptr<Memory> own_memory;  // Null for the heap's.
};

// There is poison only with the `debug` setting.
inline std::unique_ptr<Strategy> strategy_for(const ArenaPlan& plan, const Shared& shared,
                                              const Poison* poison) {
  if (poison == nullptr) return make_strategy(plan.strategy, shared);
  return std::make_unique<Quarantine>(plan.strategy, shared, *poison, plan.tag);
}

// The addresses and pages of one pool on one device, or those of a heap outside all pools. Memory
// passes between arenas only by way of the driver.
struct Arena {
  Arena(ArenaPlan plan, Memory& memory, StreamOrder& order, Books& books, const Poison* poison)
      : account(plan.pool, books),
        own_memory(std::move(plan.own_memory)),
        strategy(strategy_for(
            plan, {{own_memory ? *own_memory : memory, account.counts()}, order, account}, poison)),
        strategy_name(plan.strategy),
        tag(std::move(plan.tag)),
        may_sleep(!plan.keeps_pages) {
    account.keeps_pages = plan.keeps_pages;
    strategy->add_timelines(order.timeline_count());
  }

  [[nodiscard]] bool beyond_budget() const {
    return account.held() > account.peak + slack_for(account.peak);
  }
  [[nodiscard]] bool may_release() const { return !account.keeps_pages && !asleep; }

  Account account;
  const std::shared_ptr<Memory> own_memory;
  const std::unique_ptr<Strategy> strategy;
  const StrategyName strategy_name;
  const std::string tag;
  const bool may_sleep;  // A graph needs only the addresses, but a network card the very pages.
  bool asleep = false;   // Its buffers are then left out of the heap's statistics.
  bool released = false;
  Mark last_launch;  // Once released, it keeps its pages until this has passed.
};

}  // namespace snug
