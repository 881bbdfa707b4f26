// The part of DeviceAllocator that takes one pool through the steps of sleep.
#include <algorithm>

#include "base/text.hpp"
#include "heap/paged/sleeper.hpp"
#include "runtime/device_allocator.hpp"

namespace snug {

Sleeper* DeviceAllocator::sleeper_of(PoolId pool) {
  Arena* arena = heap_.find_arena(pool);
  return arena != nullptr ? arena->strategy->sleeper() : nullptr;
}

void DeviceAllocator::close_for_sleep(std::string_view tag,
                                      const std::function<void(PoolId)>& note) {
  const Lock lock(mutex_);
  std::vector<PoolId> pools = heap_.pools_tagged(tag);
  std::erase_if(pools, [&](PoolId pool) { return heap_.find_arena(pool)->asleep; });
  for (const PoolId pool : pools) {
    if (sleeper_of(pool) == nullptr) {
      fail(Cause::unsupported, "{} cannot sleep on {}: only the paged strategy can keep addresses",
           quote(tag), label_);
    }
    if (!heap_.find_arena(pool)->may_sleep) {
      fail(Cause::invalid_argument, "{} cannot sleep: pool {} has SNUG_KEEP_PAGES", quote(tag),
           pool);
    }
    if (heap_.imported(*heap_.find_arena(pool))) {
      fail(Cause::invalid_argument, "{} cannot sleep: another process has one of its buffers open",
           quote(tag));
    }
  }
  for (const PoolId pool : pools) {
    note(pool);
    heap_.set_asleep(*heap_.find_arena(pool), true);
  }
}

std::size_t DeviceAllocator::plan_sleep(PoolId pool, bool keep_contents) {
  Lock lock(mutex_);
  wait_for_frees(lock);
  Arena* arena = heap_.find_arena(pool);
  if (arena == nullptr) return 0;
  arena->strategy->inspect();
  if (!arena->account.keeps_pages) {
    arena->strategy->release(0);
    arena->strategy->release_addresses();
    arena->account.peak = std::min(arena->account.peak, arena->account.held());
  }
  return sleeper_of(pool)->plan(keep_contents);
}

void DeviceAllocator::sleep(PoolId pool, void* store) {
  const Lock lock(mutex_);
  hide_from_asan(pool);
  Arena* arena = heap_.find_arena(pool);
  if (arena == nullptr) return;
  arena->strategy->forget_contents();
  sleeper_of(pool)->sleep(to_address(store), device_);
}

void DeviceAllocator::wake(PoolId pool, void* store) {
  Lock lock(mutex_);
  const auto lacking = [&] {
    return sleeper_of(pool) != nullptr ? sleeper_of(pool)->lacking() : 0;
  };
  const auto fits = [&] {
    const std::size_t allowed = heap_.limits().hard - heap_.stats().held.all.current();
    return lacking() <= std::min(allowed, memory_.info().free);
  };
  const auto fits_with_room_made = [&] {
    make_room();
    services_.trim_rivals(*this, 1);
    const Lock again(mutex_);
    return fits();
  };
  if (!fits()) {
    const std::size_t size = lacking();
    lock.unlock();
    if (!fits_with_room_made()) services_.hooks.run(index_, size, fits_with_room_made);
    lock.lock();
    if (!fits()) out_of_memory({.size = lacking(), .pool = pool}, {});
  }
  Sleeper* sleeper = sleeper_of(pool);
  if (sleeper == nullptr) return;
  try {
    sleeper->wake(to_address(store), device_);
  } catch (const Failure& failure) {
    if (failure.cause() != Cause::out_of_memory) throw;
    sleeper->undo_wake();
    out_of_memory({.size = lacking(), .pool = pool}, failure.what());
  }
}

void DeviceAllocator::undo_wake(PoolId pool) {
  const Lock lock(mutex_);
  if (Sleeper* sleeper = sleeper_of(pool)) sleeper->undo_wake();
}

void DeviceAllocator::open_after_sleep(PoolId pool) {
  const Lock lock(mutex_);
  Arena* arena = heap_.find_arena(pool);
  if (arena == nullptr) return;
  sleeper_of(pool)->forget();
  heap_.set_asleep(*arena, false);
  show_to_asan(pool);
}

void DeviceAllocator::add_tag_info(std::string_view tag, TagInfo& info) {
  const Lock lock(mutex_);
  for (const PoolId pool : heap_.pools_tagged(tag)) {
    const Arena& arena = *heap_.find_arena(pool);
    info.known = true;
    info.live += heap_.live_bytes(arena);
    info.held += arena.account.held();
  }
}

}  // namespace snug
