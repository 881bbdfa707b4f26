#include "base/text.hpp"
#include "runtime/outside_memory.hpp"
#include "runtime/reclaimer.hpp"

namespace snug {
namespace {

std::string advice(const HeapLock& heap, std::size_t request, const MemoryInfo& memory) {
  const std::size_t limit = heap->limits.hard;
  if (request > memory.total) {
    return "The request is larger than the whole device; check how its size was computed.";
  }
  const std::size_t held = heap->stats.held.all.current();
  std::size_t waking = 0;
  for (const auto& [pool, arena] : heap->arenas.pools)
    waking += arena.asleep() ? arena.usage.held() : 0;
  const std::size_t needed = heap->stats.allocated.all.current() + waking + request;
  if (needed > limit) {
    return fmt::format("Raise {} to at least {}, or free buffers.",
                       is_pinned(heap.owner.kind()) ? "pinned_limit" : "hard_limit",
                       format_size(needed));
  }
  const std::size_t available = std::min(limit, held + memory.free);
  if (needed <= available) {
    const std::size_t pinned = heap->stats.kept() - heap->arenas.kept() - waking;
    if (pinned > 0 && needed + pinned > available) {
      return fmt::format("Pools keep {} for their graphs; delete graphs, or let them share a pool.",
                         format_size(pinned));
    }
    if (heap->order.captures.any()) {
      return "A graph is being captured, and memory that was freed since cannot change hands until "
             "that ends; free it beforehand.";
    }
    if (heap->stats.pending() > 0) {
      return "Frees are waiting for a stream that is capturing a graph, for a graph to be "
             "deleted, or for another process to close them.";
    }
    if (request <= available - held) return "The driver refused although memory is free.";
    return "The cached memory lies in pages or segments that live buffers share; free buffers that "
           "were allocated together, or allocate the long-lived ones first.";
  }
  const std::string lack = format_size(needed - available);
  if (needed > memory.total) {
    return fmt::format("Free {} or more, or ask for less, as with a smaller batch.", lack);
  }
  return fmt::format(
      "Free {} or more, here or among the {} that other processes and libraries use.", lack,
      format_size(minus_or_zero(memory.total - memory.free, held)));
}

// Of a heap that may spill.
std::string advice_on_spilling(const HeapLock& heap, const Request& request,
                               const MemoryInfo& memory) {
  const Arena* pool = request.pool != no_pool ? heap->arenas.find(request.pool) : nullptr;
  if (pool != nullptr && pool->usage.spill == Spill::never) {
    return fmt::format("Pool {} stays on the device, and no more room could be made there.",
                       request.pool);
  }
  const std::size_t spilled = heap->stats.spilled.current();
  const std::size_t lack = minus_or_zero(request.size, heap->device_room(memory.free));
  return fmt::format("Of the {} that may spill to the host, {} has. {}",
                     format_size(heap->overflow.limit), format_size(spilled),
                     spilled + lack > heap->overflow.limit
                         ? "Raise the spill setting, or ask for less, as with a smaller batch."
                         : "Free memory on the host or the device, or ask for less.");
}

const char* offer_of_spilling(const LockedHeap& heap) {
  if (heap.kind() != Kind::device || !heap.backend().has_host_pages() ||
      heap.strategy().name != StrategyName::paged) {
    return "";
  }
  return " With 'snugalloc run --spill', what does not fit goes to the host, and the job slows "
         "down instead.";
}

std::string outside_memory(const LockedHeap& heap) {
  if (heap.kind() != Kind::device || !heap.backend().has_driver()) return "";
  const std::string takers = OutsideMemory::of(heap.backend().name())
                                 .describe(heap.index(), OutsideMemory::Figure::current);
  return takers.empty() ? "" : fmt::format(" Outside the heap, this process has: {}.", takers);
}

}  // namespace

void out_of_memory(HeapLock& heap, const Request& request, std::string_view refusal) {
  ++heap->stats.counts.out_of_memory;
  const MemoryInfo memory = heap.memory().info();
  heap->observers.tell({.change = Change::refused, .request = request, .bytes = memory.free});
  const std::size_t limit = heap->limits.hard;
  std::string text = fmt::format(
      "out of memory on {}: requested {} ({} bytes); live {}, held {}, cached {}, pending {}; "
      "limit {}; the device has {} free of {}. {}{}",
      heap.owner.label(), format_size(request.size), request.size,
      format_size(heap->stats.live.all.current()), format_size(heap->stats.held.all.current()),
      format_size(heap->stats.cached()), format_size(heap->stats.pending()),
      limit == unlimited ? "none" : format_size(limit), format_size(memory.free),
      format_size(memory.total),
      heap->host_pages ? advice_on_spilling(heap, request, memory)
                       : advice(heap, request.size, memory) + offer_of_spilling(heap.owner),
      outside_memory(heap.owner));
  if (const auto& others = heap.owner.services().reclaimer.describe_others)
    heap.without_lock([&] { text += others(heap.owner); });
  fail(Cause::out_of_memory, "{}{}", text, refusal.empty() ? "" : fmt::format(" ({})", refusal));
}

}  // namespace snug
