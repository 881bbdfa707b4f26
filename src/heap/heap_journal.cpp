// The part of Heap that tells its observers and its journal of buffers.
#include <algorithm>

#include "heap/heap.hpp"

namespace snug {

void Heap::tell(Change change, const Block& block) {
  if (books_.observers.any()) books_.observers.tell(notice_of(change, block));
}

Address Heap::hand_out(Arena& arena, Block* block, const Request& request) {
  block->for_host = request.for_host;
  block->per_thread = request.stream.per_thread;
  block->recyclable = request.stream.recyclable && !order_.attached(timeline_of(request.stream));
  const Address address = hand_out(arena, block, request.size, request.stream.id);
  if (Journal* journal = books_.observers.journal()) journal->allocated(*block, request);
  tell(Change::allocated, *block);
  return address;
}

void Heap::take_back(Block* block, const Stream& stream) {
  take_back(*block->arena, block);
  if (Journal* journal = books_.observers.journal()) {
    const bool wary = stream.id == block->stream && order_.distrusted(order_.find(stream.id));
    journal->freed(*block, stream, wary);
  }
  tell(Change::freed, *block);
}

void Heap::reuse(Block* block, Mark mark) {
  tell(Change::cached, *block);
  reuse(*block->arena, block, mark);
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
