// The part of Heap that looks after the arenas of pools.
#include <algorithm>

#include "base/text.hpp"
#include "heap/heap.hpp"

namespace snug {

Arena* Heap::find_arena(PoolId pool) {
  const auto found = pools_.find(pool);
  return found == pools_.end() ? nullptr : &found->second;
}

Arena& Heap::add_arena(const ArenaPlan& plan) {
  Arena& arena =
      pools_.try_emplace(plan.pool, plan, memory_, order_, books_, poison_).first->second;
  if (Journal* journal = books_.observers.journal()) journal->pool_opened(arena);
  return arena;
}

void Heap::keep_pages(Arena& arena) const {
  if (std::exchange(arena.account.keeps_pages, true)) return;
  if (Journal* journal = books_.observers.journal()) journal->pool_captured(arena);
}

std::vector<PoolId> Heap::pools_tagged(std::string_view tag) const {
  std::vector<PoolId> found;
  for (const auto& [pool, arena] : pools_) {
    if (arena.tag == tag) found.push_back(pool);
  }
  return found;
}

Arena& Heap::arena_for(const Request& request) {
  Arena* arena = find_arena(request.pool);
  if (arena == nullptr || arena->released) {
    fail(Cause::invalid_argument, "cannot allocate from pool {}: it was released", request.pool);
  }
  if (arena->asleep) {
    fail(Cause::invalid_argument, "cannot allocate from pool {}: it is asleep; wake {} first",
         request.pool, quote(arena->tag));
  }
  if (request.stream.capturing) {
    order_.note_capture(timeline_of(request.stream), request.pool);
    keep_pages(*arena);
  }
  return *arena;
}

Address Heap::allocate_at(const Request& request, Address address) {
  Arena& arena = arena_for(request);
  if (!arena.account.keeps_pages) {
    fail(Cause::invalid_argument,
         "cannot allocate at an address in pool {}: it does not keep its pages", request.pool);
  }
  const Need need = need_of(request);
  live_.reserve();
  Block* block = arena.strategy->take_at(address, need);
  return block != nullptr ? hand_out(arena, block, request) : 0;
}

void Heap::release_pool(PoolId pool) {
  Arena* arena = find_arena(pool);
  if (arena != nullptr && !arena->released) {
    if (arena->account.keeps_pages) {
      const TimelineId all_work = timeline_of(Stream{.id = any_stream_id});
      arena->last_launch = order_.mark_remote(all_work, arena->account.held());
    }
    arena->released = true;
    if (Journal* journal = books_.observers.journal()) journal->pool_released(*arena);
  }
  drop_hold(pool);
  if (arena == nullptr || !arena->account.keeps_pages) order_.forget_captures(pool);
  if (arena == nullptr) return;
  // Later events would also wait for work that has nothing to do with the pool.
  if (arena->account.keeps_pages) order_.fence_unreachable();
  order_.fence_distrusted(0);
  collect();
}

void Heap::stop_keeping_pages(Arena& arena) {
  // Blocks were left with their streams although their marks had passed, so start from the first.
  for (TimelineId timeline = 1; timeline < order_.timeline_count(); ++timeline) {
    arena.strategy->make_idle(timeline, 0);
  }
  arena.account.keeps_pages = false;
  order_.forget_captures(arena.account.pool());
}

void Heap::drain_released_pools() {
  for (auto it = pools_.begin(); it != pools_.end();) {
    Arena& arena = (it++)->second;
    if (!arena.released || arena.account.keeps_pages) continue;
    if (!arena.asleep) arena.strategy->release(0);
    if (arena.account.active > 0 || arena.account.held() > 0) continue;
    closing_.insert(pools_.extract(arena.account.pool()));
  }
  finish_closing();
}

void Heap::finish_closing() {
  for (; !closing_.empty(); closing_.erase(closing_.begin())) {
    closing_.begin()->second.strategy->close();
  }
}

std::size_t Heap::kept() const {
  std::size_t bytes = main_.account.held() - main_.account.allocated;
  for (const auto& [pool, arena] : pools_) {
    if (arena.asleep || (arena.account.keeps_pages && !arena.released)) continue;
    bytes += arena.account.held() - arena.account.allocated;
  }
  return bytes;
}

void Heap::release_from(Arena& arena, std::size_t& wanted, Release way) {
  if (!arena.may_release()) return;
  const std::size_t before = arena.account.held();
  (*arena.strategy.*way)(minus_or_zero(arena.account.cached(), wanted));
  const std::size_t after = arena.account.held();
  if (after < before) arena.account.peak = std::min(arena.account.peak, after);
  wanted = minus_or_zero(wanted, before - after);
}

void Heap::set_asleep(Arena& arena, bool asleep) {
  if (std::exchange(arena.asleep, asleep) == asleep) return;
  if (Journal* journal = books_.observers.journal()) journal->pool_slept_or_woke(arena);
  Stats& stats = books_.stats;
  const auto count = asleep ? &ZonedCounter::remove : &ZonedCounter::add;
  for_each_active([&](const Block& block) {
    if (block.arena != &arena) return;
    const Zone zone = zone_of(block.requested);
    (stats.active.*count)(zone, block.size);
    if (block.state != BlockState::live) return;
    (stats.live.*count)(zone, block.requested);
    (stats.allocated.*count)(zone, block.size);
    (stats.buffers.*count)(zone, 1);
  });
}

std::size_t Heap::live_bytes(const Arena& arena) const {
  std::size_t bytes = 0;
  live_.for_each([&](const Block& block) { bytes += block.arena == &arena ? block.requested : 0; });
  return bytes;
}

Notice Heap::notice_of(Change change, const Block& block) {
  return {change,
          {block.address, block.size},
          zone_of(block.requested),
          block.arena->account.pool(),
          block.requested,
          order_.attached_handle(block.stream)};
}

void Heap::describe(const Observer& observer) {
  for_each_arena([&](const Arena& arena) {
    arena.strategy->describe([&](Change change, Span span, Zone zone) {
      observer({change, span, zone, arena.account.pool()});
    });
  });
  for_each_active([&](const Block& block) {
    if (!block.loan) return;
    observer(
        {Change::mapped, {block.address, block.size}, block.zone, block.arena->account.pool()});
  });
  for_each_active([&](const Block& block) {
    observer(notice_of(Change::allocated, block));
    if (block.state == BlockState::pending) observer(notice_of(Change::freed, block));
  });
}

}  // namespace snug
