// What the hooks do for an allocator that spills: all work passes its gate, and says what it uses.
#pragma once

#include "api/handle.hpp"
#include "hooks/table.hpp"

namespace snug::hooks {

// The words of a call that queues work. The last ones may be unused.
using WorkWords = std::array<Word, 11>;

// The default allocator if it spills, other than in a forked child.
inline Instance* spilling_instance() {
  Instance* allocator = spilling_allocator.load(std::memory_order_acquire);
  return allocator != nullptr && allocator->lifecycle.phase != Phase::forked ? allocator : nullptr;
}

// Calls `queue` once the pages that the work needs have moved.
Result queue_while_spilling(Instance& allocator, Entry entry, const WorkWords& words,
                            Result (*queue)(const WorkWords&)) noexcept;

// Tells the allocator, if it spills, that every launch will pass its gate.
void watch_launches(Instance& allocator);
// Before the driver makes one. No event of the heap's covers the work there.
void note_own_context();
// With a null graph, it is about to be destroyed.
void note_graph(Word executable, Word graph) noexcept;

// Keeps pages from moving while it lives, if any may.
class StillPages {
 public:
  StillPages() {
    if (allocator_ != nullptr)
      report_on_failure([&] { pass_.emplace(allocator_->spilling, std::nothrow).mend(); });
  }

  // The device heap that has an address, if it spills.
  [[nodiscard]] LockedHeap* heap_with(Address address) const {
    LockedHeap* heap = allocator_ != nullptr ? allocator_->book.owner_of(address) : nullptr;
    return heap != nullptr && heap->kind() == Kind::device ? heap : nullptr;
  }
  // The pages under these bytes, and under the buffer that they start in, stay still for good.
  void expose(Address address, std::size_t size = 1) const {
    LockedHeap* heap = heap_with(address);
    if (heap != nullptr && !allocator_->is_reentered())
      spilling::Spilling::expose(*heap, {address, size});
  }

 private:
  Instance* const allocator_ = spilling_instance();
  std::optional<spilling::Spilling::Pass> pass_;
};

}  // namespace snug::hooks
