#pragma once

#include <map>
#include <memory>

#include "base/span.hpp"
#include "order/stream_table.hpp"
#include "placement/block_list.hpp"
#include "placement/paged/free_index.hpp"
#include "placement/tuning.hpp"

namespace snug {

struct Range : Span {
  Block* first = nullptr;

  [[nodiscard]] bool empty() const {
    return first->state == BlockState::gap && first->size == size;
  }
};

// The blocks that tile an arena's ranges, with no knowledge of pages or drivers.
//
// A free block belongs to the timeline it was freed on, or is idle. It merges with idle neighbours
// too, so that placement is as good with many streams as with one. One small free on a busy stream
// must not make a large idle block busy, though, so a block remembers how much of its end is idle.
//
class FreeSpace {
 public:
  FreeSpace() { add_timelines(1); }

  // Makes sure that timelines below `count` can own blocks.
  void add_timelines(std::size_t count);

  [[nodiscard]] bool keeps_to_own(const Need& need) const {
    return stream_affine && need.zone == Zone::large;
  }
  // In the largest blocks that other streams have and this one cannot use yet, as far as is known.
  [[nodiscard]] std::size_t busy_bytes_except(TimelineId timeline) const;

  // The block that holds an address, or null. It walks the range.
  [[nodiscard]] Block* block_at(Address address) const;

  // Merges each run of blocks that the need may use, if one of them is `least` bytes or more.
  void adopt(const Need& need, std::size_t least, std::size_t tries);
  // Merges a free block with all those around it that the timeline may use.
  Block* merge_run(Block* block, TimelineId timeline);

  // Makes [address, address + size) one live block. Free blocks must cover it, from `first` on.
  [[gnu::noinline]] Block* cut(Block* first, Address address, std::size_t size);
  // The same at the start of one block.
  Block* cut_front(Block* block, const Need& need) {
    blocks_.reserve(1);
    FreeIndex& from = owners_[block->timeline]->indexes[need.zone];
    from.erase(block);
    if (block->size != need.size) from.insert(blocks_.split(block, block->address + need.size));
    block->state = BlockState::live;
    return block;
  }

  // For a block that was placed from the top down. A hole above it is then cut from its top too.
  void note_descent(Block& block) {
    block.descends = true;
    ++descents_[block.zone];
  }
  [[nodiscard]] const PerZone<std::size_t>& descents() const { return descents_; }

  // Frees a block that is in no index. Returns what it has become part of.
  Block* give(Block* block, Mark mark) {
    block->state = BlockState::free;
    block->watched = false;
    block->descends = false;
    block->set_mark(mark);
    block->clean = mark.timeline == idle_timeline ? block->size : 0;
    while (joins_above(*block, mark.timeline)) {
      unlist(block->after);
      blocks_.merge_next(block);
    }
    while (joins_below(*block)) {
      block = block->before;
      unlist(block);
      blocks_.merge_next(block);
    }
    list(block);
    return block;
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
  // For the end: its blocks stay in the indexes.
  void abandon_last_range() { ranges_.pop_back(); }

  // Turns part of a gap into idle memory, and returns the block that holds it.
  Block* back(Zone zone, Address address, std::size_t size);
  // Turns part of a free block into a gap. `block` keeps whatever lies below that part.
  void unback(Block* block, Address address, std::size_t size);

  [[nodiscard]] const std::map<Address, Block*>& gaps(Zone zone) const { return gaps_[zone]; }
  [[nodiscard]] const FreeIndex& index(TimelineId timeline, Zone zone) const {
    return owners_[timeline]->indexes[zone];
  }
  [[nodiscard]] std::size_t timeline_count() const { return owners_.size(); }

  void list_hot(HotLines& lines) const {
    lines.add(blocks_);
    index(StreamTable::default_timeline, Zone::small).list_hot(lines);
  }
  [[nodiscard]] const std::vector<Range>& ranges() const { return ranges_; }

  // Whatever a stream touches stays its own until the device catches up. While this is set, each
  // stream therefore keeps to the large blocks that it has, and leaves idle ones to the miss path.
  bool stream_affine = false;

 private:
  struct Owner {
    PerZone<FreeIndex> indexes;
    Tick collected = 0;  // No block up to this tick is left.
  };

  [[nodiscard]] bool joins_above(const Block& block, TimelineId timeline) const {
    const Block* upper = block.after;
    if (upper == nullptr || !upper->free_for(timeline)) return false;
    return !stream_affine || upper->timeline == timeline || upper->size <= tuning::little_idle;
  }
  // Merging hides the idle end of the lower block from other streams, so that must not be much.
  [[nodiscard]] bool joins_below(const Block& block) const {
    const Block* lower = block.before;
    if (lower == nullptr || !lower->free_for(block.timeline)) return false;
    return block.clean == block.size ||
           lower->clean <= (stream_affine ? 0 : 2 * block.size) + tuning::little_idle;
  }
  void list(Block* block) { owners_[block->timeline]->indexes[block->zone].insert(block); }
  void unlist(Block* block) { owners_[block->timeline]->indexes[block->zone].erase(block); }

  BlockList blocks_;
  std::vector<std::unique_ptr<Owner>> owners_;
  PerZone<std::map<Address, Block*>> gaps_;
  std::vector<Range> ranges_;
  PerZone<std::size_t> descents_;
};

}  // namespace snug
