#include "heap/supplier.hpp"

namespace snug {

Block* Supplier::supply(Arena& arena, const Need& need, const Stream& stream, std::string& refusal,
                        std::shared_ptr<Event>* pause) {
  const auto attempt = [&](Effort effort) {
    Block* block = nullptr;
    granted([&] { block = arena.strategy->supply(need, effort); }, refusal);
    return block;
  };
  refusal.clear();
  if (arena.budget.exceeded()) order_.anticipate(need.timeline, arena.budget.slack());
  collector_.collect(need.timeline);
  arenas_.drain_released();
  if (Block* block = attempt(Effort::within_budget)) return block;
  if (refusal.empty()) {
    if (ask_before_growing(arena, need, stream) == Patience::wait && pause != nullptr) {
      *pause = pacer_.choose_own(need.timeline);
      if (*pause) return nullptr;
    }
    if (pause != nullptr && pacer_.is_far_ahead(arena, need)) {
      if (Block* block = attempt(Effort::within_budget)) return block;
      *pause = pacer_.choose(arena, need.timeline);
      if (*pause) return nullptr;
    }
    if (Block* block = attempt(Effort::over_budget)) return block;
  }
  collector_.collect();
  if (Block* block = attempt(Effort::tight)) return block;
  if (!arenas_.pools.empty()) {
    arenas_.drain_released();
    arenas_.release_bytes(need.padded_size() + tuning::least_slack, Release::all, &arena);
    if (Block* block = attempt(Effort::tight)) return block;
  }
  if (!refusal.empty()) arena.strategy->release_addresses();
  if (Block* block = attempt(Effort::frugal)) return block;
  return attempt(Effort::last);
}

// Dearer ways to learn that memory is idle, worth trying before the heap outgrows its budget.
Patience Supplier::ask_before_growing(const Arena& arena, const Need& need, const Stream& stream) {
  order_.fence_unreachable(arena.budget.slack());
  const Patience patience =
      need.timeline == idle_timeline ? Patience::none : arena.strategy->patience(need);
  if (patience != Patience::none) {
    order_.fence(need.timeline, stream.handle);
    order_.poll(need.timeline);
  }
  collector_.collect(need.timeline);
  return patience;
}

}  // namespace snug
