#include "heap/supplier.hpp"

namespace snug {

namespace {

Block* attempt(Arena& arena, const Need& need, Effort effort, std::string& refusal) {
  Block* block = nullptr;
  granted([&] { block = arena.strategy->supply(need, effort); }, refusal);
  return block;
}

}  // namespace

Block* Supplier::supply(Arena& arena, const Need& need, const Stream& stream, std::string& refusal,
                        std::shared_ptr<Event>* pause) {
  refusal.clear();
  if (arena.budget.exceeded()) order_.anticipate(need.timeline, arena.budget.slack());
  collector_.collect(need.timeline);
  arenas_.drain_released();
  if (Block* block = attempt(arena, need, Effort::within_budget, refusal)) return block;
  if (refusal.empty()) {
    const Patience patience = ask_before_growing(arena, need, stream);
    if (pause != nullptr) {
      if (Block* block = take_or_pause(arena, need, patience, refusal, *pause)) return block;
      if (*pause) return nullptr;
    }
    if (Block* block = attempt(arena, need, Effort::over_budget, refusal)) return block;
  }
  // The last efforts would scatter the heap for the sake of room that a move is about to make.
  if (arena.usage.overflow_mode() == Overflow::Mode::moving) return nullptr;
  const bool thorough = takes_a_thorough_look(arena);
  const Effort effort = thorough ? Effort::tight : Effort::over_budget;
  collector_.collect();
  if (Block* block = attempt(arena, need, effort, refusal)) return block;
  if (!arenas_.pools.empty()) {
    arenas_.drain_released();
    // Host pages would count as released, and make no room. Where pages move, a move makes it.
    if (arena.usage.overflow().mode != Overflow::Mode::moving) arenas_.release_spilled();
    arenas_.release_bytes(need.padded_size() + tuning::least_slack, Release::all, &arena);
    if (Block* block = attempt(arena, need, effort, refusal)) return block;
  }
  if (!thorough) return nullptr;
  if (!refusal.empty()) arena.strategy->release_addresses();
  if (Block* block = attempt(arena, need, Effort::frugal, refusal)) return block;
  return attempt(arena, need, Effort::last, refusal);
}

// The last efforts look at every hole. An arena that overflows is short at request after request,
// so it makes them only now and then, and always before a request fails.
bool Supplier::takes_a_thorough_look(const Arena& arena) {
  const Usage& usage = arena.usage;
  if (usage.spilled() == 0 || usage.overflow_mode() != Overflow::Mode::closed) return true;
  if (++quick_looks_ < usage.held() / tuning::held_per_quick_look) return false;
  quick_looks_ = 0;
  return true;
}

// Gives `pause` an event if a short wait for it would spare the growth.
Block* Supplier::take_or_pause(Arena& arena, const Need& need, Patience patience,
                               std::string& refusal, std::shared_ptr<Event>& pause) {
  if (patience == Patience::wait) pause = pacer_.choose_own(need.timeline);
  if (pause || !pacer_.is_far_ahead(arena, need)) return nullptr;
  Block* block = attempt(arena, need, Effort::within_budget, refusal);
  if (block == nullptr) pause = pacer_.choose(arena, need.timeline);
  return block;
}

// Dearer ways to learn that memory is idle, worth trying before the heap outgrows its budget.
Patience Supplier::ask_before_growing(const Arena& arena, const Need& need, const Stream& stream) {
  order_.fence_unreachable(arena.budget.slack(),
                           planted("growth_blocks") ? Blocking::yes : Blocking::no);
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
