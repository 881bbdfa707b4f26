// An allocation and a wake go through the same steps when memory is short.
#include "support/rig.hpp"

namespace snug {
namespace {

TEST(Reclaimer, WhatAHookFreesInARivalHeapIsTrimmed) {
  for (const bool waking : {false, true}) {
    Rig rig({.capacity = 256 * mib}, {.memory_limit = Amount(unlimited)});
    if (waking) {
      rig.use_in(rig.new_pool({.tag = "weights"}), 192 * mib);
      rig.runtime->sleeping.sleep("weights", false);
    }
    LockedHeap& managed = rig.runtime->heaps.at(0, Kind::managed);
    void* in_the_way = managed.allocate(128 * mib, nullptr);
    // On `sim` each kind has memory of its own, so a page stands for the managed buffer.
    Memory& card = rig.device.memory();
    HeapLock(managed)->observers.add(
        {1, 1}, [&card, page = card.create_page(128 * mib)](const HeapEvent& event) {
          if (event.change == Change::segment_removed) card.release_page(page, 128 * mib);
        });
    rig.runtime->hooks().add(
        [&](int, std::size_t) { managed.free(std::exchange(in_the_way, nullptr), nullptr); });
    waking ? rig.runtime->sleeping.wake("weights") : void(rig.use(192 * mib));
    EXPECT_EQ(in_the_way, nullptr);
    EXPECT_EQ(managed.stats().held.all.current(), 0);
    EXPECT_EQ(rig.allocator.stats().live.all.current(), 192 * mib);
  }
}

TEST(Reclaimer, AnAddedStepRunsInItsPlace) {
  Rig rig({.capacity = 256 * mib});
  void* in_the_way = rig.use(192 * mib);
  std::vector<std::string> steps;
  rig.runtime->hooks().add([&](int, std::size_t) { steps.emplace_back("hook"); });
  const auto add = [&](Stage stage, const char* name, bool helps) {
    rig.allocator.services().reclaimer.add(stage, [&, name, helps](const Demand& demand) {
      steps.emplace_back(name);
      if (helps) demand.heap.without_lock([&] { rig.free(in_the_way); });
      return demand.attempt();
    });
  };
  add(Stage::last_round, "late", true);
  add(Stage::rivals, "early", false);
  trim(rig.allocator, 0);
  rig.use(128 * mib);
  EXPECT_EQ(steps, (std::vector<std::string>{"early", "hook", "late"}));
}

}  // namespace
}  // namespace snug
