#include "features/sleep/sleeping_pools.hpp"
#include <fmt/ranges.h>

#include "base/text.hpp"

namespace snug {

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

void SleepingPools::sleep(std::string_view tag, bool keep_contents, bool keep_freed) {
  const Turn turn(*this);
  sum(tag);
  const std::size_t first = arenas_.size();
  undo_on_failure(
      [&] {
        for (LockedHeap* heap : runtime_.heaps.started()) close_arenas(*heap, tag);
        if (arenas_.size() == first) return;
        wait_for_all_work(tag);
        // All that may run short comes before the first page goes.
        for (SleepingArena& arena : std::span(arenas_).subspan(first)) {
          const std::size_t size = arena.plan(keep_contents, keep_freed);
          if (size == 0) continue;
          arena.copy = runtime_.heaps.at(arena.heap().index(), Kind::pinned)
                           .allocate(size, nullptr, min_alignment, /*for_host=*/true);
        }
        for (SleepingArena& arena : std::span(arenas_).subspan(first)) arena.move_out();
      },
      [&] { wake_from(first); });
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
  const auto tagged = std::ranges::partition(
      arenas_, [&](const SleepingArena& arena) { return arena.tag() != tag; });
  undo_on_failure([&] { wake_from(arenas_.size() - tagged.size()); }, [&] { explain_fault(); });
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
  undo_on_failure([&] { std::ranges::for_each(waking, [&](auto& each) { each.move_in(waking); }); },
                  [&] { std::ranges::for_each(waking, &SleepingArena::undo_move_in); });
  std::ranges::for_each(waking, &SleepingArena::open);
  // The copies stay in the pinned heap's cache for the next sleep. The pools are awake by now, so
  // an error here must not tell the caller otherwise.
  for (const SleepingArena& arena : waking) {
    if (arena.copy == nullptr) continue;
    const auto free = [&] { runtime_.heaps.of(arena.copy).free_in_background(arena.copy); };
    report_on_failure([&] { undo_on_failure(free, free); });
    copies_are_cached_ = true;
  }
  arenas_.erase(arenas_.end() - std::ssize(waking), arenas_.end());
}

TagInfo SleepingPools::info(std::string_view tag) {
  const Turn turn(*this);
  return sum(tag);
}

void SleepingPools::describe(std::string_view tag, bool wait,
                             const std::function<Observer(const HeapLock&)>& observer_for) {
  const Turn turn(*this);
  sum(tag);
  if (wait) wait_for_all_work(tag);
  for (LockedHeap* locked : runtime_.heaps.started()) {
    const HeapLock heap(*locked);
    const Observer observer = observer_for(heap);
    heap->live.table.for_each([&](const Block& block) {
      if (block.arena->plan.tag == tag) observer(block.arena->event(Change::allocated, block));
    });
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
  TagInfo info{.known = runtime_.pools().has_tag(tag)};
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
