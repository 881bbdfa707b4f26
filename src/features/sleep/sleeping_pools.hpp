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

  // Makes the observer for one heap's buffers.
  using Lister = std::function<Observer(const HeapLock&)>;

  // All of these fail for a tag that no pool has.
  void sleep(std::string_view tag, bool keep_contents, AlsoKept also = {});
  void wake(std::string_view tag);
  // These two stop halfway, and list the live buffers of the arenas that they leave there.
  void begin_sleep(std::string_view tag, const Lister& lister);
  void begin_wake(std::string_view tag, const Lister& lister);
  void describe(std::string_view tag, const Lister& lister);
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
  void move_out(std::span<SleepingArena> sleeping, bool keep_contents, AlsoKept also);
  static void move_in(std::span<SleepingArena> waking);
  void free_copies(std::span<SleepingArena> refilled);
  // Wakes the arenas from this one on, and removes them.
  void wake_from(std::size_t first);
  // Leaves those with their pages, and closed.
  void rest_halfway(std::span<SleepingArena> arenas);
  // The tag's halfway arenas, with all their pages and no queued work.
  std::span<SleepingArena> settle_halfway(std::string_view tag);
  void list_halfway(std::string_view tag, const Lister& lister);
  // Moves the tag's arenas, or those of them that are halfway, to the end.
  std::span<SleepingArena> gather(std::string_view tag, bool only_halfway);
  // Names the sleeping pools on stderr, once, if their device has failed.
  void explain_fault();

  Runtime& runtime_;
  Graphs& graphs_;
  std::mutex mutex_;
  std::atomic<std::thread::id> holder_;
  std::vector<SleepingArena> arenas_;
  std::set<std::string, std::less<>> halfway_tags_;  // Even those with no arena.
  bool has_explained_ = false;
  std::atomic<bool> copies_are_cached_ = false;
};

}  // namespace snug
