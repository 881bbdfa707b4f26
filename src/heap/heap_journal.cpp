// The part of Heap that tells its observers and its journal of buffers.
#include <algorithm>

#include "heap/heap.hpp"

namespace snug {

void Heap::tell_allocated(const Block& block, const Request& request) {
  if (Journal* journal = books_.observers.journal()) journal->allocated(block, request);
  tell(Change::allocated, block);
}

void Heap::tell_freed(const Block& block, const Stream& stream) {
  if (Journal* journal = books_.observers.journal()) {
    const bool wary = stream.id == block.stream && order_.distrusted(order_.find(stream.id));
    journal->freed(block, stream, wary);
  }
  tell(Change::freed, block);
}

void Heap::begin_journal(Journal& journal) {
  std::vector<const Block*> blocks;
  blocks.reserve(live_.size());
  live_.for_each([&](const Block& block) { blocks.push_back(&block); });
  std::ranges::sort(blocks, {}, &Block::address);

  journal.held(books_.stats.held.all.current());
  for (const auto& [pool, arena] : pools_) {
    journal.pool_opened(arena);
    if (arena.may_sleep && arena.account.keeps_pages) journal.pool_captured(arena);
    if (arena.asleep) journal.pool_slept_or_woke(arena);
  }
  for (const Block* block : blocks) {
    journal.inherited(*block);
    if (!block->shared) continue;
    for (const StreamName& name : users_.at(block).streams) journal.used(*block, name.id);
  }
  for (const auto& [pool, arena] : pools_) {
    if (arena.released) journal.pool_released(arena);
  }
  books_.observers.set_journal(&journal);
}

}  // namespace snug
