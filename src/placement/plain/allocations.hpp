#pragma once

#include <list>
#include <map>
#include <vector>

#include "base/span.hpp"
#include "core/counted_memory.hpp"
#include "core/usage.hpp"
#include "placement/look.hpp"

namespace snug {

// The plain driver allocations of one heap. Its counts stay exact whichever driver call fails. It
// does not check that memory is idle.
class Allocations {
 public:
  struct Allocation : Span {
    Zone zone = Zone::large;
    Block* first = nullptr;  // Of the blocks that tile it, from its first aligned address on.
    std::uint64_t serial = 0;
    // As far as the looks of `idle_reclaim` have seen.
    Moment free_since;
    std::size_t last_request = 0;
  };

  Allocations(CountedMemory memory, Usage& usage) : memory_(memory), usage_(usage) {}

  // Gets memory for `block` and sets its address. Beyond the block's size, it takes what aligning
  // needs. False if that is more than `most` in all.
  bool add(Block* block, std::size_t alignment, std::size_t most);

  [[nodiscard]] std::size_t most_padding(std::size_t alignment) const {
    return alignment > min_alignment || seen_misaligned_ ? alignment : 0;
  }

  // `block` is the first of its allocation, and covers it.
  void set_free(const Block& block) { free_.splice(free_.end(), used_, position_of(block)); }
  void set_used(const Block& block) { used_.splice(used_.end(), free_, position_of(block)); }

  // Notes which of the free ones have been used since the last call.
  void note_uses(Moment now);

  // Takes out a free allocation, for `sweep` to release.
  void discard(const Block& block);
  void discard_all();
  // Releases what was discarded. What it cannot release stays held, for the next try.
  void sweep();

  // The place in the order of creation of the allocation that holds an address, or else of the
  // nearest below it. Zero if there is none.
  [[nodiscard]] std::uint64_t serial_at(Address address) const {
    const auto above = by_address_.upper_bound(address);
    return above == by_address_.begin() ? 0 : std::prev(above)->second->serial;
  }
  [[nodiscard]] std::vector<const Allocation*> oldest_first() const;

  // The longest free first.
  [[nodiscard]] const std::list<Allocation>& free() const { return free_; }
  [[nodiscard]] const std::list<Allocation>& used() const { return used_; }
  [[nodiscard]] const std::list<Allocation>& discarded() const { return discarded_; }

 private:
  using Position = std::list<Allocation>::iterator;

  Position position_of(const Block& block) {
    return std::prev(by_address_.upper_bound(block.address))->second;
  }
  Position allocate(std::size_t size, Block* block);

  CountedMemory memory_;
  Usage& usage_;
  std::list<Allocation> used_;
  std::list<Allocation> free_;
  std::list<Allocation> discarded_;
  std::map<Address, Position> by_address_;  // Those that are not discarded.
  std::uint64_t made_ = 0;
  bool seen_misaligned_ = false;
};

}  // namespace snug
