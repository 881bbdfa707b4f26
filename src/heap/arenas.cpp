#include "heap/arenas.hpp"

#include "base/text.hpp"
#include "placement/paged/paged.hpp"
#include "placement/quarantine/quarantine.hpp"

namespace snug {

Arenas::Arenas(HeapWide& heap, Memory& memory, StreamOrder& order, StrategyName strategy,
               const Poison* poison)
    : main({.strategy = strategy}, heap, memory, order),
      heap_(heap),
      memory_(memory),
      order_(order),
      poison_(poison) {
  equip(main);
}

void Arenas::equip(Arena& arena) {
  const ArenaPlan& plan = arena.plan;
  const CountedMemory memory(plan.own_memory ? *plan.own_memory : memory_, heap_.stats.counts);
  const Shared shared{memory, order_, arena.usage, arena.budget};
  arena.strategy = poison_ == nullptr
                       ? make_strategy(plan.strategy, shared)
                       : std::make_unique<Quarantine>(plan.strategy, shared, *poison_, plan.tag);
  arena.strategy->add_timelines(order_.timeline_count());
}

Arena* Arenas::find(PoolId pool) {
  const auto found = pools.find(pool);
  return found == pools.end() ? nullptr : &found->second;
}

Arena& Arenas::add(const ArenaPlan& plan) {
  Arena& arena = pools.try_emplace(plan.pool, plan, heap_, memory_, order_).first->second;
  arena.serial = ++added_;
  undo_on_failure([&] { equip(arena); }, [&] { pools.erase(plan.pool); });
  arena.usage.tell(Change::pool_opened);
  return arena;
}

Arena& Arenas::open_for(const Request& request) {
  Arena* arena = find(request.pool);
  if (arena == nullptr || arena->released()) {
    fail(Cause::invalid_argument, "cannot allocate from pool {}: it was released", request.pool);
  }
  if (arena->asleep()) {
    fail(Cause::invalid_argument, "cannot allocate from pool {}: it is asleep; wake {} first",
         request.pool, quote(arena->plan.tag));
  }
  if (request.stream.capturing) {
    order_.captures.note(order_.timeline_of(request.stream), request.pool);
    pin_for_graphs(*arena);
  }
  return *arena;
}

void Arenas::pin_for_graphs(Arena& arena) {
  if (arena.usage.pinned()) return;
  arena.usage.pin = Pin::addresses;
  arena.usage.tell(Change::pool_captured);
}

std::size_t Arenas::kept() const {
  std::size_t bytes = main.usage.held() - main.usage.allocated;
  for (const auto& [pool, arena] : pools) {
    if (arena.asleep() || (arena.usage.pinned() && !arena.released())) continue;
    bytes += arena.usage.held() - arena.usage.allocated;
  }
  return bytes;
}

std::size_t Arenas::waking() const {
  std::size_t bytes = 0;
  for (const auto& [pool, arena] : pools) bytes += arena.asleep() ? arena.usage.held() : 0;
  return bytes;
}

void Arenas::release(std::size_t keep, Release how) {
  drain_released();
  std::size_t cached = 0;
  for_each([&](Arena& arena) { cached += arena.may_release() ? arena.usage.cached() : 0; });
  release_bytes(minus_or_zero(cached, keep), how, nullptr);
}

void Arenas::release_bytes(std::size_t wanted, Release how, const Arena* spared) {
  for_each([&](Arena& arena) {
    if (&arena == spared || !arena.may_release()) return;
    Usage& usage = arena.usage;
    const std::size_t before = usage.held();
    arena.strategy->release(minus_or_zero(usage.cached(), wanted), how);
    if (usage.held() < before) usage.note_release();
    wanted = minus_or_zero(wanted, before - usage.held());
  });
}

void Arenas::release_spilled() {
  for_each([](Arena& arena) {
    Usage& usage = arena.usage;
    if (usage.spilled() == 0 || !arena.may_release()) return;
    arena.strategy->paged()->release_spilled();
    usage.note_release();
  });
}

void Arenas::release_all_of(PoolId pool) {
  if (Arena* arena = find(pool)) drain(*arena);
  finish_closing();
}

void Arenas::drain_released() {
  for (auto it = pools.begin(); it != pools.end();) {
    Arena& arena = (it++)->second;
    if (arena.released()) drain(arena);
  }
  finish_closing();
}

void Arenas::drain(Arena& arena) {
  if (arena.usage.pinned()) return;
  if (!arena.asleep()) arena.strategy->release(0, Release::all);
  if (!arena.released() || arena.usage.active > 0 || arena.usage.held() > 0) return;
  // Observers hear of its vacant pages now, since closing may fail or be put off.
  if (arena.asleep()) arena.strategy->drop_vacant_pages();
  closing_.insert(pools.extract(arena.plan.pool));
}

void Arenas::close() {
  for_each([](Arena& arena) { arena.strategy->close(); });
  finish_closing();
}

void Arenas::finish_closing() {
  for (; !closing_.empty(); closing_.erase(closing_.begin())) {
    closing_.begin()->second.strategy->close();
  }
}

}  // namespace snug
