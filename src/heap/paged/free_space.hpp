#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <vector>

#include "base/span.hpp"
#include "heap/block_list.hpp"
#include "heap/paged/free_index.hpp"

namespace snug {

struct Range : Span {
  Block* first = nullptr;

  [[nodiscard]] bool empty() const {
    return first->state == BlockState::gap && first->size == size;
  }
};

// Placement: pure arithmetic on addresses, with no knowledge of pages or drivers.
//
// A free block belongs to the timeline it was freed on, or is idle. It merges with idle neighbours
// too, so that placement is as good with many streams as with one. One small free on a busy stream
// must not make a large idle block busy, though, so a block remembers how much of its end is idle.
class FreeSpace {
 public:
  FreeSpace() { add_timelines(1); }

  // Makes sure that timelines below `count` can own blocks.
  void add_timelines(std::size_t count);

  // The hit path: cuts the need out of one free block, or returns null.
  Block* take(const Need& need) {
    const std::size_t padded = need.padded_size();
    Block* block = index(need.timeline, need.zone).find(padded);
    if (const FreeIndex& idle = index(idle_timeline, need.zone); !idle.empty()) {
      Block* other = idle.find(padded);
      if (block == nullptr || (other != nullptr && other->size < block->size)) block = other;
    }
    if (block == nullptr) return nullptr;
    return cut(block, align_up(block->address, need.alignment), need.size);
  }

  // The same by looking at up to `tries` blocks, which finds the tight fits that `take` overlooks.
  Block* search(const Need& need, std::size_t tries);
  // The block that holds an address, or null. It walks the range.
  [[nodiscard]] Block* block_at(Address address) const;

  // Merges each run of blocks that the need may use, if one of them is `least` bytes or more.
  void adopt(const Need& need, std::size_t least, std::size_t tries);

  // Makes [address, address + size) one live block. Free blocks must cover it, from `first` on.
  Block* cut(Block* first, Address address, std::size_t size) {
    blocks_.reserve(2);
    Block* block = first;
    unlist(block);
    if (block->address != address) [[unlikely]] {
      block = blocks_.split(first, address);
      list(first);
    }
    Block* last = block;
    const Address end = address + size;
    while (last->end() < end) unlist(last = last->after);
    if (last->end() > end) list(blocks_.split(last, end));
    while (block->end() < end) blocks_.merge_next(block);
    block->state = BlockState::live;
    return block;
  }

  // Frees a block that is in no index.
  void give(Block* block, Mark mark) {
    block->state = BlockState::free;
    block->set_mark(mark);
    block->clean = mark.timeline == idle_timeline ? block->size : 0;
    while (block->after != nullptr && block->after->free_for(mark.timeline)) {
      unlist(block->after);
      blocks_.merge_next(block);
    }
    while (joins_below(*block)) {
      block = block->before;
      unlist(block);
      blocks_.merge_next(block);
    }
    list(block);
  }

  // A loan is a live block at an alias's address, made of parts of free blocks. After reserving,
  // making it cannot fail. `hole` keeps whatever lies below the part.
  void reserve_loan(std::size_t parts) { blocks_.reserve(1 + (2 * parts)); }
  Block* create_loan(Address address, std::size_t size);
  void add_to_loan(Block* loan, Block* hole, Address address, std::size_t size);
  void return_loan(Block* loan, Mark mark);

  // Makes idle the timeline's blocks that were freed up to `passed`, and the idle ends of the rest.
  void make_idle(TimelineId timeline, Tick passed);

  // A range starts as one gap, and can be removed when it is one again.
  void add_range(Zone zone, Address address, std::size_t size);
  void remove_range(const Range& range);

  // Turns part of a gap into idle memory.
  void back(Zone zone, Address address, std::size_t size);
  // Turns part of a free block into a gap. `block` keeps whatever lies below that part.
  void unback(Block* block, Address address, std::size_t size);

  [[nodiscard]] const std::map<Address, Block*>& gaps(Zone zone) const { return gaps_[zone]; }
  [[nodiscard]] const FreeIndex& index(TimelineId timeline, Zone zone) const {
    return owners_[timeline]->indexes[zone];
  }
  [[nodiscard]] std::size_t timeline_count() const { return owners_.size(); }

  [[nodiscard]] const std::vector<Range>& ranges() const { return ranges_; }

 private:
  struct Owner {
    PerZone<FreeIndex> indexes;
    Tick collected = 0;  // No block up to this tick is left.
  };

  // Merging hides the idle end of the lower block from other streams, so that must not be much.
  static bool joins_below(const Block& block) {
    const Block* lower = block.before;
    if (lower == nullptr || !lower->free_for(block.timeline)) return false;
    return block.clean == block.size || lower->clean <= (2 * block.size) + (8 * mib);
  }
  void list(Block* block) { owners_[block->timeline]->indexes[block->zone].insert(block); }
  void unlist(Block* block) { owners_[block->timeline]->indexes[block->zone].erase(block); }

  BlockList blocks_;
  std::vector<std::unique_ptr<Owner>> owners_;
  PerZone<std::map<Address, Block*>> gaps_;
  std::vector<Range> ranges_;
};

}  // namespace snug
