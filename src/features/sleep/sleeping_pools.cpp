#include "features/sleep/sleeping_pools.hpp"
#include <fmt/ranges.h>

#include "base/text.hpp"

namespace snug {
namespace {

void list_live(const Heap& heap, const Observer& observer, const auto& is_chosen) {
  heap.live.table.for_each([&](const Block& block) {
    if (is_chosen(*block.arena)) observer(block.arena->event(Change::allocated, block));
  });
}

}  // namespace

// Holds the lock. Pressure hooks run under it when memory is short, and must not wait on it.
class SleepingPools::Turn {
 public:
  explicit Turn(SleepingPools& pools) : pools_(pools) {
    pools_.runtime_.lifecycle.refuse_if_forked();
    if (pools_.holder_ == std::this_thread::get_id()) {
      fail(Cause::unsupported,
           "a pressure hook cannot use tags in the middle of a sleep or a wake");
    }
    pools_.mutex_.lock();
    pools_.holder_ = std::this_thread::get_id();
  }

  ~Turn() {
    pools_.holder_ = std::thread::id();
    pools_.mutex_.unlock();
  }

  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

 private:
  SleepingPools& pools_;
};

void SleepingPools::sleep(std::string_view tag, bool keep_contents, AlsoKept also) {
  const Turn turn(*this);
  sum(tag);
  // The caller has not saved what lies in a pool that has come since.
  if (const auto found = halfway_tags_.find(tag); found != halfway_tags_.end()) {
    const std::span begun = settle_halfway(tag);
    undo_on_failure([&] { move_out(begun, keep_contents, also); }, [&] { rest_halfway(begun); });
    for (SleepingArena& arena : begun) arena.halfway = false;
    halfway_tags_.erase(found);
    return;
  }
  const std::size_t first = arenas_.size();
  undo_on_failure(
      [&] {
        for (LockedHeap* heap : runtime_.heaps.started()) close_arenas(*heap, tag);
        if (arenas_.size() == first) return;
        wait_for_all_work(tag);
        move_out(std::span(arenas_).subspan(first), keep_contents, also);
      },
      [&] { wake_from(first); });
}

void SleepingPools::begin_sleep(std::string_view tag, const Lister& lister) {
  const Turn turn(*this);
  sum(tag);
  settle_halfway(tag);
  const std::size_t first = arenas_.size();
  undo_on_failure(
      [&] {
        for (LockedHeap* heap : runtime_.heaps.started()) close_arenas(*heap, tag);
        if (arenas_.size() > first) wait_for_all_work(tag);
        for (SleepingArena& arena : std::span(arenas_).subspan(first)) arena.halfway = true;
        list_halfway(tag, lister);
        halfway_tags_.emplace(tag);
      },
      [&] { wake_from(first); });
}

std::span<SleepingArena> SleepingPools::settle_halfway(std::string_view tag) {
  const std::span begun = gather(tag, /*only_halfway=*/true);
  if (begun.empty()) return begun;
  rest_halfway(begun);  // The undoing of an earlier sleep may have failed.
  wait_for_all_work(tag);
  return begun;
}

void SleepingPools::move_out(std::span<SleepingArena> sleeping, bool keep_contents, AlsoKept also) {
  // All that may run short comes before the first page goes.
  for (SleepingArena& arena : sleeping) {
    const std::size_t size = arena.plan(keep_contents, also);
    if (size == 0) continue;
    arena.copy = runtime_.heaps.at(arena.heap().index(), Kind::pinned)
                     .allocate(size, nullptr, min_alignment, /*for_host=*/true);
  }
  for (SleepingArena& arena : sleeping) arena.move_out();
}

void SleepingPools::wait_for_all_work(std::string_view tag) {
  if (graphs_.wait_for_all_work()) return;
  fail(Cause::unsupported,
       "{} cannot sleep while a graph is being captured or a device is being reset", quote(tag));
}

void SleepingPools::close_arenas(LockedHeap& locked, std::string_view tag) {
  const HeapLock heap(locked);
  const auto is_chosen = [&](const Arena& arena) {
    return arena.plan.tag == tag && !arena.asleep();
  };
  for (const auto& [pool, arena] : heap->arenas.pools) {
    if (is_chosen(arena)) SleepingArena::check(heap, arena);
  }
  for (auto& [pool, arena] : heap->arenas.pools) {
    if (!is_chosen(arena)) continue;
    arenas_.emplace_back(locked, arena);
    SleepingArena::close(heap, arena);
  }
}

void SleepingPools::wake(std::string_view tag) {
  const Turn turn(*this);
  sum(tag);
  const std::size_t count = gather(tag, /*only_halfway=*/false).size();
  undo_on_failure([&] { wake_from(arenas_.size() - count); }, [&] { explain_fault(); });
  std::erase_if(halfway_tags_, [&](const std::string& each) { return each == tag; });
}

void SleepingPools::begin_wake(std::string_view tag, const Lister& lister) {
  const Turn turn(*this);
  sum(tag);
  const std::span waking = gather(tag, /*only_halfway=*/false);
  if (waking.empty()) return;
  const auto entry = halfway_tags_.emplace(tag);
  undo_on_failure([&] { rest_halfway(waking); },
                  [&] {
                    if (entry.second) halfway_tags_.erase(entry.first);
                    explain_fault();
                  });
  list_halfway(tag, lister);
}

std::span<SleepingArena> SleepingPools::gather(std::string_view tag, bool only_halfway) {
  return std::ranges::partition(arenas_, [&](const SleepingArena& arena) {
    return arena.tag() != tag || (only_halfway && !arena.halfway);
  });
}

void SleepingPools::release_copies() {
  if (!copies_are_cached_.exchange(false)) return;
  undo_on_failure(
      [&] {
        for (LockedHeap* heap : runtime_.heaps.started()) {
          if (heap->kind() == Kind::pinned) make_room(*heap);
        }
      },
      [&] { copies_are_cached_ = true; });
}

void SleepingPools::at_exit() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (lock && runtime_.lifecycle.may_call_driver()) explain_fault();
}

// After a kernel's fault, every call on its device fails.
void SleepingPools::explain_fault() {
  std::set<std::string> tags;
  std::string fault;
  for (const SleepingArena& arena : arenas_) {
    try {
      const Event probe(arena.heap().device().streams());
    } catch (const Failure& failure) {
      if (failure.cause() != Cause::driver) continue;
      tags.insert(quote(arena.tag()));
      fault = failure.what();
    }
  }
  if (tags.empty() || std::exchange(has_explained_, true)) return;
  report(
      Failure(Cause::driver,
              fmt::format("the device has failed while {} slept. Using a buffer of a sleeping "
                          "pool does that; so does a library's own buffer, if its first call was "
                          "inside the pool. ({})",
                          fmt::join(tags, " and "), fault)));
}

void SleepingPools::wake_from(std::size_t first) {
  const std::span waking = std::span(arenas_).subspan(first);
  move_in(waking);
  std::ranges::for_each(waking, &SleepingArena::open);
  free_copies(waking);
  arenas_.erase(arenas_.end() - std::ssize(waking), arenas_.end());
}

void SleepingPools::rest_halfway(std::span<SleepingArena> arenas) {
  move_in(arenas);
  free_copies(arenas);
  std::ranges::for_each(arenas, &SleepingArena::rest_halfway);
}

void SleepingPools::move_in(std::span<SleepingArena> waking) {
  undo_on_failure([&] { std::ranges::for_each(waking, [&](auto& each) { each.move_in(waking); }); },
                  [&] { std::ranges::for_each(waking, &SleepingArena::undo_move_in); });
}

// The copies stay in the pinned heap's cache for the next sleep. The pools have their contents by
// now, so an error here must not tell the caller otherwise.
void SleepingPools::free_copies(std::span<SleepingArena> refilled) {
  for (SleepingArena& arena : refilled) {
    void* copy = std::exchange(arena.copy, nullptr);
    if (copy == nullptr) continue;
    const auto free = [&] { runtime_.heaps.of(copy).free_in_background(copy); };
    report_on_failure([&] { undo_on_failure(free, free); });
    copies_are_cached_ = true;
  }
}

void SleepingPools::list_halfway(std::string_view tag, const Lister& lister) {
  for (LockedHeap* locked : runtime_.heaps.started()) {
    const HeapLock heap(*locked);
    std::set<const Arena*> chosen;
    for (const SleepingArena& each : arenas_) {
      if (each.halfway && each.tag() == tag && &each.heap() == locked)
        chosen.insert(each.find(heap));
    }
    if (!chosen.empty())
      list_live(*heap, lister(heap), [&](const Arena& arena) { return chosen.contains(&arena); });
  }
}

TagInfo SleepingPools::info(std::string_view tag) {
  const Turn turn(*this);
  return sum(tag);
}

void SleepingPools::describe(std::string_view tag, const Lister& lister) {
  const Turn turn(*this);
  sum(tag);
  for (LockedHeap* locked : runtime_.heaps.started()) {
    const HeapLock heap(*locked);
    list_live(*heap, lister(heap), [&](const Arena& arena) { return arena.plan.tag == tag; });
  }
}

std::set<Address> SleepingPools::copies() {
  std::set<Address> found;
  if (!comes_free(mutex_)) return found;
  const std::scoped_lock lock(mutex_);
  for (const SleepingArena& arena : arenas_) found.insert(to_address(arena.copy));
  return found;
}

TagInfo SleepingPools::sum(std::string_view tag) {
  TagInfo info{.known = runtime_.pools().has_tag(tag) || halfway_tags_.contains(tag)};
  for (LockedHeap* locked : runtime_.heaps.started()) {
    const HeapLock heap(*locked);
    bool here = false;
    for (const auto& [pool, arena] : heap->arenas.pools) {
      if (arena.plan.tag != tag) continue;
      info.known = here = true;
      info.held += arena.usage.held() - arena.usage.spilled();
    }
    if (!here) continue;
    heap->live.table.for_each([&](const Block& block) {
      info.live += block.arena->plan.tag == tag ? block.requested : 0;
    });
  }
  for (const SleepingArena& arena : arenas_) {
    if (arena.tag() != tag) continue;
    info.known = info.asleep = true;
    info.saved += arena.copy_size();
  }
  if (!info.known || tag.empty())
    fail(Cause::invalid_argument, "no pool has the tag {}", quote(tag));
  return info;
}

}  // namespace snug
