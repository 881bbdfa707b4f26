// The part of Heap that finds memory when no free block fits, with more and more effort.
#include <algorithm>
#include <span>

#include "heap/heap.hpp"

namespace snug {

Block* Heap::miss(Arena& arena, const Need& need, const Stream& stream,
                  std::shared_ptr<Event>* pause) {
  refusal_.clear();
  if (arena.beyond_budget()) order_.anticipate(need.timeline, slack_for(arena.account.peak));
  collect_except(need.timeline);
  drain_released_pools();
  count_awaited(arena);
  if (Block* block = attempt(arena, need, Effort::within_budget)) return block;
  if (refusal_.empty()) {
    ask_before_growing(arena, need, stream);
    count_awaited(arena);
    if (pause != nullptr && runs_ahead(arena, need)) {
      if (Block* block = attempt(arena, need, Effort::within_budget)) return block;
      *pause = pacer_.choose(order_, need.timeline, Pacer::has_backlog(arena.account),
                             books_.stats.allocated.all.removed());
      if (*pause) return nullptr;
    }
    if (Block* block = attempt(arena, need, Effort::over_budget)) return block;
  }
  collect();
  if (Block* block = attempt(arena, need, Effort::tight)) return block;
  if (!pools_.empty()) {
    drain_released_pools();
    std::size_t wanted = need.padded_size() + slack_for(0);
    for_each_arena([&](Arena& other) {
      if (&other != &arena) release_from(other, wanted);
    });
    if (Block* block = attempt(arena, need, Effort::tight)) return block;
  }
  if (!refusal_.empty()) arena.strategy->release_addresses();
  if (Block* block = attempt(arena, need, Effort::frugal)) return block;
  return attempt(arena, need, Effort::last);
}

Block* Heap::attempt(Arena& arena, const Need& need, Effort effort) {
  try {
    const std::size_t peak = std::max(arena.account.peak, arena.account.allocated + need.size);
    return arena.strategy->supply(need, peak, effort);
  } catch (const Failure& failure) {
    if (failure.cause() != Cause::out_of_memory) throw;
    refusal_ = failure.what();
    return nullptr;
  }
}

// Whether the heap is about to grow far, and the frees that have not finished would hold the need.
bool Heap::runs_ahead(const Arena& arena, const Need& need) {
  if (need.zone == Zone::small || need.timeline == idle_timeline || !captures().empty() ||
      arena.account.keeps_pages || !Pacer::may_be_far_ahead(arena.account, need.size)) {
    return false;
  }
  const std::optional<std::size_t> busy = arena.strategy->busy_bytes_except(need.timeline);
  return busy && pacer_.is_far_ahead(arena.account, need.size, *busy);
}

// A block that a graph or another process holds does not come free by any wait.
void Heap::count_awaited(Arena& arena) const {
  constexpr std::size_t looked_at = 256;
  arena.account.awaited = 0;
  for (const Pending& pending : std::span(pending_).last(std::min(pending_.size(), looked_at))) {
    if (pending.block->arena == &arena && pending.holds.empty())
      arena.account.awaited += pending.block->size;
  }
}

// Dearer ways to learn that memory is idle, worth trying before the heap outgrows its budget.
void Heap::ask_before_growing(const Arena& arena, const Need& need, const Stream& stream) {
  order_.fence_unreachable(slack_for(arena.account.peak));
  const Patience patience =
      need.timeline == idle_timeline ? Patience::none : arena.strategy->patience(need);
  if (patience != Patience::none) {
    order_.fence(need.timeline, stream.handle);
    order_.poll(need.timeline);
  }
  if (patience == Patience::wait) order_.wait(need.timeline);
  collect_except(need.timeline);
}

}  // namespace snug
