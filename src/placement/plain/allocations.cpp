#include "placement/plain/allocations.hpp"

#include "base/check.hpp"
#include "base/error.hpp"

namespace snug {

// Drivers promise less than min_alignment, but nearly always give it. Padding every allocation
// would cost a whole page each, so the exact size is tried first.
bool Allocations::add(Block* block, std::size_t alignment, std::size_t most) {
  for (std::size_t padding = alignment > min_alignment ? alignment : 0;; padding = alignment) {
    sweep();
    if (block->size + padding > most) return false;
    const auto made = allocate(block->size + padding, block);
    block->address = align_up(made->address, alignment);
    if (block->end() > made->end()) {
      seen_misaligned_ = true;
      continue;
    }
    undo_on_failure([&] { by_address_.emplace(made->address, made); }, [&] { sweep(); });
    used_.splice(used_.end(), discarded_, made);
    usage_.tell(Change::segment_added, *made, made->zone);
    return true;
  }
}

// It starts out discarded, so that a failure from here on releases it.
Allocations::Position Allocations::allocate(std::size_t size, Block* block) {
  std::list<Allocation> node(1);
  node.front() = {{memory_->allocate(size), size}, block->zone, block, ++made_};
  usage_.add_held(block->zone, planted("padding_not_counted") ? block->size : size);
  discarded_.splice(discarded_.begin(), node);
  return discarded_.begin();
}

// Each use of a free allocation leaves its size in the first block, so a zero there shows disuse.
void Allocations::note_uses(Moment now) {
  for (Allocation& each : free_) {
    if (each.first->requested == 0) continue;
    each.last_request = std::exchange(each.first->requested, 0);
    each.free_since = now;
  }
}

void Allocations::discard(const Block& block) {
  const auto gone = position_of(block);
  usage_.tell(Change::segment_removed, *gone, gone->zone);
  discarded_.splice(discarded_.end(), free_, gone);
  by_address_.erase(gone->address);
}

void Allocations::discard_all() {
  discarded_.splice(discarded_.end(), free_);
  discarded_.splice(discarded_.end(), used_);
  by_address_.clear();
}

std::vector<const Allocations::Allocation*> Allocations::oldest_first() const {
  std::vector<const Allocation*> all;
  all.reserve(by_address_.size());
  for (const auto& [address, position] : by_address_) all.push_back(&*position);
  std::ranges::sort(all, {}, &Allocation::serial);
  return all;
}

void Allocations::sweep() {
  for (; !discarded_.empty(); discarded_.pop_front()) {
    const Allocation& next = discarded_.front();
    memory_->release(next.address, next.size);
    usage_.remove_held(next.zone, next.size);
  }
}

}  // namespace snug
