#include "features/sleep/sleeping_arena.hpp"

#include "base/text.hpp"
#include "heap/walks.hpp"
#include "placement/paged/paged.hpp"
#include "runtime/reclaimer.hpp"

namespace snug {
namespace {

// Copying this much free memory takes about as long as starting another copy.
constexpr std::size_t bridged_hole = 256 * kib;

std::vector<Span> occupied(const FreeSpace& space) {
  std::vector<Span> runs;
  for (const Range& range : space.ranges()) {
    bool joins = false;
    for (const Block* block = range.first; block != nullptr; block = block->after) {
      if (block->state == BlockState::gap || block->state == BlockState::free) {
        joins = joins && block->state == BlockState::free && block->size <= bridged_hole;
        continue;
      }
      if (!std::exchange(joins, true)) runs.push_back({block->address, 0});
      runs.back().size = block->end() - runs.back().address;
    }
  }
  std::ranges::sort(runs, {}, &Span::address);
  return runs;
}

// Whole pages: all those of a graph's pool, or else those under the buffers that graphs hold.
std::vector<Span> pages_for_graphs(const Heap& heap, const Arena& arena, Paged& paged) {
  std::map<Address, std::size_t> pages;
  const auto add = [&](const Page& page, Address /*view*/) { pages[page.address] = page.size; };
  if (arena.usage.pinned()) {
    for (const auto& [address, page] : paged.pages().pages()) add(page, address);
  }
  for (const PendingFrees::Free& free : heap.pending.frees()) {
    if (free.block->arena == &arena)
      paged.for_each_page_under({free.block->address, free.block->size}, add);
  }
  std::vector<Span> spans;
  spans.reserve(pages.size());
  for (const auto& [address, size] : pages) spans.push_back({address, size});
  return spans;
}

// Adds the arena's buffers to the heap's statistics, or removes them.
void recount(Heap& heap, Arena& arena, void (ZonedCounter::*count)(Zone, std::size_t)) {
  const auto recount_one = [&](const Block& block) {
    if (block.arena != &arena) return;
    const Zone zone = zone_of(block.requested);
    (heap.stats.active.*count)(zone, block.size);
    if (block.state != BlockState::live) return;
    (heap.stats.live.*count)(zone, block.requested);
    (heap.stats.allocated.*count)(zone, block.size);
    (heap.stats.buffers.*count)(zone, 1);
  };
  heap.meter.count(arena, [&] { for_each_active(heap, recount_one); });
}

}  // namespace

void SleepingArena::check(const HeapLock& heap, const Arena& arena) {
  const std::string tag = quote(arena.plan.tag);
  Paged* paged = arena.strategy->paged();
  if (paged == nullptr) {
    fail(Cause::unsupported, "{} cannot sleep on {}: only the paged strategy can keep addresses",
         tag, heap.owner.label());
  }
  if (arena.plan.pin == Pin::pages) {
    fail(Cause::invalid_argument, "{} cannot sleep: pool {} has SNUG_KEEP_PAGES", tag,
         arena.plan.pool);
  }
  if (std::ranges::any_of(paged->pages().pages(),
                          [](const auto& each) { return each.second.pins > 0; })) {
    fail(Cause::invalid_argument, "{} cannot sleep: another process has one of its buffers open",
         tag);
  }
}

void SleepingArena::close(const HeapLock& heap, Arena& arena) {
  arena.state = arena.released() ? ArenaState::released_asleep : ArenaState::asleep;
  arena.usage.tell(Change::pool_slept);
  recount(*heap, arena, &ZonedCounter::remove);
}

std::size_t SleepingArena::plan(bool keep_contents, AlsoKept also) {
  HeapLock heap(*heap_);
  wait_for_frees(heap);
  Arena* arena = find(heap);
  if (arena == nullptr) return 0;
  arena->strategy->inspect();
  keeps_cache_ = also.cache && !heap->arenas.have_quarantines();
  if (!arena->usage.pinned() && !keeps_cache_) {
    arena->strategy->release(0, Release::all);
    arena->strategy->release_addresses();
    arena->usage.note_release();
  }
  Paged& paged = *arena->strategy->paged();
  // A mapping lies in one range.
  std::set<Address> borders;
  for (const Range& range : paged.space().ranges()) borders.insert(range.address);
  std::vector<Span> kept;
  if (also.freed && (!keep_contents || arena->usage.pinned())) {
    kept = pages_for_graphs(*heap, *arena, paged);
  } else if (keep_contents) {
    kept = occupied(paged.space());
  }
  mover_ = std::make_unique<Mover>(paged.pages(), heap_->device(), kept, std::move(borders));
  return copy_size();
}

void SleepingArena::move_out() {
  const HeapLock heap(*heap_);
  Arena* arena = find(heap);
  if (arena == nullptr) return;
  begun_ = true;
  arena->usage.tell(Change::pool_emptying);
  arena->strategy->forget_contents();
  mover_->move_out(to_address(copy));
}

// After a release that failed, the pool may have a new arena under the same id.
Arena* SleepingArena::find(const HeapLock& heap) const {
  Arena* arena = heap->arenas.find(pool_);
  return arena != nullptr && arena->serial == serial_ ? arena : nullptr;
}

void SleepingArena::move_in(std::span<SleepingArena> waking) {
  HeapLock heap(*heap_);
  if (cache_would_spill_buffers(heap)) give_up_cache(heap);
  std::string refusal;
  std::size_t least_free = 0;  // Each try copies much, so all but three need more free memory.
  const auto fill = [&] {
    if (!moving(heap)) return true;
    mover_->finish();
    if (!keeps_cache_ || find(heap)->released()) find(heap)->strategy->drop_vacant_pages();
    const std::size_t on_host = find(heap)->usage.host_room();
    const std::size_t free = heap.memory().info().free;
    if (free + on_host < least_free || mover_->lacking() > heap->device_room(free) + on_host)
      return false;
    const bool refused_before = !refusal.empty();
    if (granted([&] { mover_->move_in(to_address(copy)); }, refusal)) return true;
    mover_->undo_move_in();
    if (refused_before) least_free = free + on_host + 1;
    return false;
  };
  const auto attempt = [&] {
    for (SleepingArena& each : waking) {
      if (each.heap_ == heap_) each.give_up_cache(heap);
    }
    heap->trim(0);
    return fill();
  };
  if (fill() || attempt()) return;
  const std::size_t size = lacking_here(heap, waking);
  if (reclaim(heap, Stage::claims, size, attempt, &refusal)) return;
  least_free = 0;
  if (!fill()) out_of_memory(heap, {.size = size, .pool = pool_}, refusal);
}

std::size_t SleepingArena::lacking_here(const HeapLock& heap,
                                        std::span<const SleepingArena> waking) const {
  std::size_t size = 0;
  for (const SleepingArena& each : waking) {
    if (each.heap_ == heap_ && each.moving(heap)) size += each.mover_->lacking();
  }
  return size;
}

bool SleepingArena::cache_would_spill_buffers(const HeapLock& heap) const {
  return keeps_cache_ && moving(heap) &&
         mover_->lacking() > heap->device_room(heap.memory().info().free);
}

void SleepingArena::give_up_cache(const HeapLock& heap) {
  if (!keeps_cache_ || !moving(heap)) return;
  mover_->finish();
  find(heap)->strategy->drop_vacant_pages();
  keeps_cache_ = false;
}

void SleepingArena::undo_move_in() {
  if (const HeapLock heap(*heap_); moving(heap)) mover_->undo_move_in();
}

void SleepingArena::rest_halfway() {
  mover_.reset();
  begun_ = false;
  halfway = true;
}

void SleepingArena::open() {
  const HeapLock heap(*heap_);
  Arena* arena = find(heap);
  if (arena == nullptr) return;
  arena->state = arena->released() ? ArenaState::released : ArenaState::open;
  recount(*heap, *arena, &ZonedCounter::add);
  arena->usage.tell(Change::pool_woke);
}

}  // namespace snug
