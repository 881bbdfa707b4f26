#include "base/printable.hpp"
#include "base/text.hpp"
#include "core/blame.hpp"
#include "runtime/outside_memory.hpp"
#include "runtime/reclaimer.hpp"

namespace snug {
namespace {

constexpr const char* needs_more = "The job needs more memory than it has";

const char* name_of_limit(const HeapLock& heap) {
  return is_pinned(heap.owner.kind()) ? "pinned_limit" : "hard_limit";
}

// Rounding counts as live, and so does what a pool that is waking holds so far.
Shortage shortage_of(const HeapLock& heap, std::size_t request, const MemoryInfo& memory) {
  const std::size_t waking = heap->arenas.waking();
  const std::size_t live = heap->stats.allocated.all.current() + waking;
  const std::size_t held = heap->stats.held.all.current();
  const std::size_t on_device = saturated_sum(held, memory.free);
  return {.demand = saturated_sum(live, request),
          .room = std::min(heap->limits.hard, on_device),
          .on_device = on_device,
          .unused = minus_or_zero(held, live),
          .pooled = heap->stats.kept() - heap->arenas.kept() - waking};
}

std::string advice_on_demand(const HeapLock& heap, const Shortage& shortage,
                             const MemoryInfo& memory) {
  const std::string lack = format_size(shortage.demand - shortage.on_device);
  const std::size_t others =
      minus_or_zero(memory.total - memory.free, heap->stats.held.all.current());
  std::string text =
      shortage.demand > memory.total
          ? fmt::format("Free {} or more, or ask for less, as with a smaller batch.", lack)
          : fmt::format(
                "Free {} or more, here or among the {} that other processes and libraries use.",
                lack, format_size(others));
  if (shortage.demand > heap->limits.hard)
    text += fmt::format(" Raise {} too.", name_of_limit(heap));
  return text;
}

// For a request that the bytes alone would have allowed, with much of the memory unused.
const char* on_unused_memory(const HeapLock& heap, const Shortage& shortage) {
  if (heap->order.captures.any()) {
    return "A graph is being captured, and memory that was freed since cannot change hands until "
           "that ends; free it beforehand.";
  }
  if (heap->stats.pending() > minus_or_zero(heap->stats.cached(), shortage.pooled)) {
    return "Frees are waiting for a stream that is capturing a graph, for a graph to be "
           "deleted, or for another process to close them.";
  }
  return "Fragmentation is to blame: the cached memory lies in pages or segments that live buffers "
         "share. Free buffers that were allocated together, or allocate the long-lived ones first.";
}

// The verdict, and what to do about it.
std::string advice(const HeapLock& heap, std::size_t request, const MemoryInfo& memory,
                   bool driver_refused) {
  if (request > memory.total) {
    return "The request is larger than the whole device; check how its size was computed.";
  }
  const Shortage shortage = shortage_of(heap, request, memory);
  const std::size_t page = std::max(heap.memory().traits().granularity, min_alignment);
  const bool is_limited = shortage.room < shortage.on_device;
  if (is_limited && shortage.room < page && request <= shortage.room) {
    return fmt::format("The limit is below one page, which has {}. Raise {}.", format_size(page),
                       name_of_limit(heap));
  }
  const Blame blame = shortage.blame();
  if (blame == Blame::demand) {
    return fmt::format("{}, and fragmentation is not to blame. {}", needs_more,
                       advice_on_demand(heap, shortage, memory));
  }
  if (blame == Blame::limit) {
    return fmt::format(
        "The limit is to blame, since the device has room. Raise {} to at least {}, or free "
        "buffers.",
        name_of_limit(heap), format_size(align_up(shortage.demand, page)));
  }
  const std::size_t untaken = minus_or_zero(shortage.room, heap->stats.held.all.current());
  if (driver_refused && align_up(request, page) <= untaken)
    return "The driver refused although memory is free.";
  if (blame == Blame::full) {
    return fmt::format(
        "{}: hardly any is lost to fragmentation. {}, or ask for less, as with a smaller batch.",
        needs_more, is_limited ? fmt::format("Raise {}", name_of_limit(heap)) : "Free buffers");
  }
  if (blame != Blame::pools) return on_unused_memory(heap, shortage);
  return fmt::format("Pools keep {} for their graphs; delete graphs, or let them share a pool.",
                     format_size(shortage.pooled));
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

std::string largest_lines(const HeapLock& heap) {
  constexpr std::size_t most = 3;
  if (!heap->stacks) {
    return heap.owner.backend().has_driver()
               ? " With 'snugalloc run --stacks', this message names the lines that hold the most."
               : "";
  }
  const std::vector<LineShare> all = heap->stacks->lines();
  std::vector<LineShare> lines(std::min(all.size(), most));
  std::ranges::partial_sort_copy(all, lines, [](const LineShare& a, const LineShare& b) {
    return a.bytes != b.bytes ? a.bytes > b.bytes : *a.line < *b.line;
  });
  std::string text;
  for (const auto& [line, bytes, buffers] : lines) {
    text += fmt::format(
        "{} {}, {} in {} buffer{}", text.empty() ? " The lines that hold the most:" : ";",
        printable(short_name_of(*line)), format_size(bytes), buffers, buffers == 1 ? "" : "s");
  }
  return text.empty() ? text : text + ".";
}

}  // namespace

void out_of_memory(HeapLock& heap, const Request& request, std::string_view refusal) {
  ++heap->stats.counts.out_of_memory;
  const MemoryInfo memory = heap.memory().info();
  heap->observers.tell({.change = Change::refused, .request = request, .bytes = memory.free});
  const std::size_t limit = heap->limits.hard;
  std::string text = fmt::format(
      "out of memory on {}: requested {} ({} bytes); live {}, held {}, cached {}, pending {}; "
      "limit {}; the device has {} free of {}. {}{}{}",
      heap.owner.label(), format_size(request.size), request.size,
      format_size(heap->stats.live.all.current()), format_size(heap->stats.held.all.current()),
      format_size(heap->stats.cached()), format_size(heap->stats.pending()),
      limit == unlimited ? "none" : format_size(limit), format_size(memory.free),
      format_size(memory.total),
      heap->host_pages
          ? advice_on_spilling(heap, request, memory)
          : advice(heap, request.size, memory, !refusal.empty()) + offer_of_spilling(heap.owner),
      largest_lines(heap), outside_memory(heap.owner));
  const Reclaimer& reclaimer = heap.owner.services().reclaimer;
  if (reclaimer.dump_state) text += reclaimer.dump_state(heap, request, memory.free);
  if (const auto& others = reclaimer.describe_others)
    heap.without_lock([&] { text += others(heap.owner); });
  fail(Cause::out_of_memory, "{}{}", text, refusal.empty() ? "" : fmt::format(" ({})", refusal));
}

}  // namespace snug
