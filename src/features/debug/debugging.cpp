#include "features/debug/debugging.hpp"

#include "base/text.hpp"
#include "features/debug/asan_bounds.hpp"
#include "heap/walks.hpp"

namespace snug {
namespace {

void list_leaks(const HeapLock& heap, const std::set<Address>& excused) {
  struct Leak {
    std::size_t count = 0;
    std::size_t bytes = 0;
    Span largest;
  };
  std::map<std::string_view, Leak> by_tag;
  heap->live.table.for_each([&](const Block& block) {
    if (excused.contains(block.address)) return;
    Leak& leak = by_tag[block.arena->plan.tag];
    ++leak.count;
    leak.bytes += block.requested;
    if (block.requested > leak.largest.size) leak.largest = {block.address, block.requested};
  });
  for (const auto& [tag, leak] : by_tag) {
    report(std::runtime_error(fmt::format(
        "leak on {}: {} in {} buffer{} {}; the largest has {} bytes at {}", heap.owner.label(),
        format_size(leak.bytes), leak.count, leak.count == 1 ? "" : "s",
        tag.empty() ? "with no tag" : fmt::format("with the tag {}", quote(tag)), leak.largest.size,
        to_pointer(leak.largest.address))));
  }
}

// Memory is hidden from the sanitizer for as long as the heap itself touches it, or has given it
// back.
void tell_sanitizer(AsanBounds& bounds, Heap& heap, const HeapEvent& event) {
  const Change change = event.change;
  if (change == Change::closing || change == Change::pool_emptying || change == Change::pool_woke) {
    describe(heap, [&](const HeapEvent& part) {
      if (change != Change::closing && part.pool != event.pool) return;
      change == Change::pool_woke ? bounds.apply(part) : bounds.undo(part);
      bounds.flush();
    });
  } else if (change != Change::freed || !event.block->arena->asleep()) {
    bounds.apply(event);
  }
}

}  // namespace

void Debugging::heap_started(LockedHeap& locked) {
  if (!asan::present() || runtime_.backend->has_driver()) return;
  const HeapLock lock(locked);
  lock->observers.add({0, to_address(this)},
                      [&heap = *lock, bounds = AsanBounds()](const HeapEvent& event) mutable {
                        report_on_failure([&] { tell_sanitizer(bounds, heap, event); });
                      });
}

// A close that failed is tried again by the destructor, perhaps with some heaps gone.
void Debugging::close() {
  if (std::exchange(closing_, true)) return;
  report_on_failure([&] {
    at_exit();
    after_exit();
  });
}

void Debugging::at_exit() {
  if (!runtime_.settings.debug || !runtime_.lifecycle.may_call_driver()) return;
  for (LockedHeap* heap : runtime_.heaps.started()) {
    if (!comes_free(heap->mutex())) continue;
    report_on_failure([&] {
      HeapLock(*heap)->arenas.for_each([](const Arena& arena) { arena.strategy->inspect(); });
    });
  }
}

void Debugging::after_exit() {
  if (!runtime_.settings.debug || runtime_.lifecycle.phase >= Phase::stuck) return;
  std::set<Address> excused = sleeping_.copies();
  const std::scoped_lock lock(mutex_);
  excused.insert(late_frees_.begin(), late_frees_.end());
  for (LockedHeap* heap : runtime_.heaps.started()) {
    if (comes_free(heap->mutex())) list_leaks(HeapLock(*heap), excused);
  }
}

void Debugging::free_skipped(void* pointer) {
  if (!runtime_.settings.debug || runtime_.lifecycle.phase != Phase::exiting) return;
  const std::scoped_lock lock(mutex_);
  late_frees_.insert(to_address(pointer));
}

}  // namespace snug
