#include "heap/collector.hpp"

namespace snug {

void Collector::collect(TimelineId asking) {
  const auto count = static_cast<TimelineId>(order_.timeline_count());
  const bool draining =
      std::ranges::any_of(arenas_.pools, [](const auto& each) { return each.second.released(); });
  for (TimelineId timeline = 1; timeline < count; ++timeline) {
    if (timeline != asking || draining || !pending_.frees().empty()) order_.poll(timeline);
  }
  arenas_.for_each([&](Arena& arena) {
    if (arena.released() && arena.usage.pinned() &&
        (order_.passed(arena.last_launch) || planted("last_launch_not_awaited"))) {
      unpin(arena);
    }
    for (TimelineId timeline = 1; timeline < count; ++timeline) {
      if (timeline == asking || stays_with(timeline, arena)) continue;
      arena.strategy->make_idle(timeline, order_.passed_up_to(timeline));
    }
  });
  pending_.collect([this](Block* block, Mark freed) {
    const bool idle = order_.passed(freed) && !stays_with(freed.timeline, *block->arena);
    reuse(block, idle ? Mark{} : freed);
  });
  left_ = heap_.stats.pending();
}

std::shared_ptr<Event> Collector::next_wait(Tick tick, Blocking blocking) {
  order_.fence_unreachable(0, blocking);
  collect();
  const Fence* next = nullptr;
  for (TimelineId timeline = 1; timeline < order_.timeline_count(); ++timeline) {
    const Fence* fence = order_.oldest_fence(timeline);
    if (fence == nullptr || order_.reached(timeline) >= tick) continue;
    if (next == nullptr || fence->tick < next->tick) next = fence;
  }
  if (next == nullptr) return nullptr;
  ++heap_.stats.counts.event_calls;
  return next->event;
}

void Collector::reuse(Block* block, Mark mark) {
  if (heap_.observers.any()) heap_.observers.tell(block->arena->event(Change::cached, *block));
  live_.deactivate(*block->arena, *block, !block->arena->asleep());
  block->arena->strategy->give(block, mark);
}

// A launch rewrites the memory that its graph has freed, long after any event. Like PyTorch's
// allocator, we leave that memory to the stream that was captured, whose user knows of the graph.
bool Collector::stays_with(TimelineId timeline, const Arena& arena) const {
  return arena.usage.pinned() && order_.captures.took_part(timeline);
}

void Collector::unpin(Arena& arena) {
  // Blocks were left with their streams although their marks had passed, so start from the first.
  for (TimelineId timeline = 1; timeline < order_.timeline_count(); ++timeline) {
    arena.strategy->make_idle(timeline, 0);
  }
  arena.usage.pin = Pin::none;
  order_.captures.forget(arena.plan.pool);
}

}  // namespace snug
