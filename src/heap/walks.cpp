#include "heap/walks.hpp"

#include "base/span_set.hpp"

namespace snug {
namespace {

std::size_t sum_of(const PerZone<std::size_t>& parts) {
  return parts[Zone::small] + parts[Zone::large];
}

void verify_counter(const ZonedCounter& counter, PerZone<std::size_t> bytes) {
  for (const Zone zone : zones) SNUG_CHECK(counter.by_zone[zone].current() == bytes[zone]);
  SNUG_CHECK(counter.all.current() == sum_of(bytes));
}

// `blocks` are the active ones of all arenas.
Audit verify_arena(const Arena& arena, const std::vector<const Block*>& blocks,
                   const PendingFrees& pending) {
  Audit found;
  std::size_t allocated = 0;
  for (const Block* block : blocks) {
    if (block->arena != &arena) continue;
    found.active += block->size;
    found.loans += block->loan ? 1 : 0;
    allocated += block->state == BlockState::live ? block->size : 0;
  }
  const Audit audit = arena.strategy->verify();
  SNUG_CHECK(audit.active == found.active && audit.loans == found.loans);
  SNUG_CHECK(audit.active == arena.usage.active && audit.spilled == arena.usage.spilled());
  SNUG_CHECK(sum_of(audit.held) + audit.spilled == arena.usage.held());
  SNUG_CHECK(allocated == arena.usage.allocated);
  std::size_t awaited = 0;
  for (const PendingFrees::Free& free : pending.frees()) {
    if (free.block->arena == &arena && free.holds.empty()) awaited += free.block->size;
  }
  SNUG_CHECK(awaited == arena.usage.awaited);
  return audit;
}

}  // namespace

void describe(Heap& heap, const Observer& observer) {
  heap.arenas.for_each([&](const Arena& arena) {
    arena.strategy->describe([&](Change change, Span span, Zone zone) {
      observer({change, span, zone, arena.plan.pool});
    });
  });
  for_each_active(heap, [&](const Block& block) {
    if (!block.loan) return;
    observer({Change::mapped, {block.address, block.size}, block.zone, block.arena->plan.pool});
  });
  for_each_active(heap, [&](const Block& block) {
    observer(block.arena->event(Change::allocated, block));
    if (block.state == BlockState::pending) observer(block.arena->event(Change::freed, block));
  });
}

Overhead overhead_of(Heap& heap) {
  std::vector<Span> spans;
  for_each_active(heap, [&](const Block& block) {
    for_each_home(block, [&](Span home) { spans.push_back(home); });
  });
  const SpanSet in_use(std::move(spans));
  const Stats& stats = heap.stats;
  Overhead parts{.rounding = stats.allocated.all.current() - stats.live.all.current(),
                 .pending = stats.pending()};
  heap.arenas.for_each([&](const Arena& arena) {
    std::size_t idle = 0;
    const auto look_at = [&](Span piece) { idle += in_use.overlaps(piece) ? 0 : piece.size; };
    if (Paged* paged = arena.strategy->paged()) {
      for (const auto& [address, page] : paged->pages().pages()) look_at(page);
    } else {
      arena.strategy->describe([&](Change, Span segment, Zone) { look_at(segment); });
    }
    if (!arena.may_release()) idle = 0;
    parts.idle += idle;
    if (arena.plan.pool != no_pool && !arena.asleep())
      parts.pooled += minus_or_zero(arena.usage.cached(), idle);
  });
  parts.holes = minus_or_zero(stats.cached(), parts.idle + parts.pooled + heap.arenas.waking());
  return parts;
}

void verify(Heap& heap) {
  PerZone<std::size_t> buffers;
  PerZone<std::size_t> live;
  PerZone<std::size_t> allocated;
  PerZone<std::size_t> active;
  std::vector<const Block*> blocks;
  for_each_active(heap, [&](const Block& block) { blocks.push_back(&block); });
  SNUG_CHECK(blocks.size() == heap.live.table.size() + heap.pending.frees().size());
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    const Block& block = *blocks[i];
    SNUG_CHECK(block.state ==
               (i < heap.live.table.size() ? BlockState::live : BlockState::pending));
    SNUG_CHECK(block.shared == heap.pending.users().contains(&block));
    if (block.arena->asleep()) continue;
    const Zone zone = zone_of(block.requested);
    active[zone] += block.size;
    if (block.state != BlockState::live) continue;
    ++buffers[zone];
    live[zone] += block.requested;
    allocated[zone] += block.size;
  }
  const Stats& stats = heap.stats;
  verify_counter(stats.buffers, buffers);
  verify_counter(stats.live, live);
  verify_counter(stats.allocated, allocated);
  verify_counter(stats.active, active);

  PerZone<std::size_t> held;
  PerZone<std::size_t> pieces;
  std::size_t spilled = 0;
  heap.arenas.for_each([&](const Arena& arena) {
    const Audit audit = verify_arena(arena, blocks, heap.pending);
    spilled += audit.spilled;
    for (const Zone zone : zones) {
      held[zone] += audit.held[zone];
      pieces[zone] += audit.pieces[zone];
    }
  });
  verify_counter(stats.held, held);
  verify_counter(stats.pieces, pieces);
  SNUG_CHECK(spilled == stats.spilled.current() && spilled <= heap.overflow.limit);
  SNUG_CHECK(sum_of(held) <= heap.limits.hard);
}

}  // namespace snug
