#pragma once

#include "features/graphs/graphs.hpp"
#include "features/sleep/sleeping_arena.hpp"

namespace snug {

struct TagInfo {
  bool known = false;
  bool asleep = false;
  std::size_t live = 0;
  std::size_t held = 0;
  std::size_t saved = 0;
};

// Sleep and wake for all pools of a tag, on all devices, as one step that happens or does not.
class SleepingPools final : public Feature {
 public:
  SleepingPools(Runtime& runtime, Graphs& graphs) : runtime_(runtime), graphs_(graphs) {}

  // With `keep_freed`, the contents of a graph's pool are all its pages.
  void sleep(std::string_view tag, bool keep_contents, bool keep_freed = false);
  void wake(std::string_view tag);
  // Shows the live buffers in each heap to the observer that is made for that heap.
  void describe(std::string_view tag, bool wait,
                const std::function<Observer(const HeapLock&)>& observer_for);
  // All four fail for a tag that no pool has.
  TagInfo info(std::string_view tag);

  // The pinned buffers that hold the contents, for use at exit. None if the lock does not come
  // free.
  std::set<Address> copies();

  // After a trim of everything: what the copies have left in the pinned heaps' cache goes too.
  void release_copies();

  void at_exit() override;
  Locks locks() override { return {.outer = &mutex_}; }

 private:
  class Turn;

  TagInfo sum(std::string_view tag);
  void wait_for_all_work(std::string_view tag);
  void close_arenas(LockedHeap& locked, std::string_view tag);
  // Wakes the arenas from this one on, and removes them.
  void wake_from(std::size_t first);
  // Names the sleeping pools on stderr, once, if their device has failed.
  void explain_fault();

  Runtime& runtime_;
  Graphs& graphs_;
  std::mutex mutex_;
  std::atomic<std::thread::id> holder_;
  std::vector<SleepingArena> arenas_;
  bool has_explained_ = false;
  std::atomic<bool> copies_are_cached_ = false;
};

}  // namespace snug
