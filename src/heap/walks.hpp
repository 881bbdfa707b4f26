// Walks over a whole heap.
#pragma once

#include "core/overhead.hpp"
#include "heap/heap.hpp"

namespace snug {

// The live blocks, and then the pending ones.
template <typename Visit>
void for_each_active(const Heap& heap, const Visit& visit) {
  heap.live.table.for_each(visit);
  for (const PendingFrees::Free& free : heap.pending.frees()) visit(*free.block);
}

// Gives the events that would lead to the heap's memory as it is now.
void describe(Heap& heap, const Observer& observer);

// What is held or spilled beyond the live bytes and the pages of pools that are waking. It changes
// nothing.
Overhead overhead_of(Heap& heap);

// Walks every structure, recomputes every total, and aborts on a mismatch.
void verify(Heap& heap);

// Visits the home addresses of a live or pending block.
template <typename Visit>
void for_each_home(const Block& block, const Visit& visit) {
  if (!block.loan) visit(Span{block.address, block.size});
  for (const Block* part = block.loan ? block.after : nullptr; part != nullptr; part = part->next) {
    visit(Span{part->address, part->size});
  }
}

}  // namespace snug
