#pragma once

#include <cstddef>
#include <vector>

#include "heap/paged/aliases.hpp"
#include "heap/paged/growth.hpp"
#include "heap/paged/sleeper.hpp"
#include "heap/strategy.hpp"

namespace snug {

// The miss path of the `paged` strategy. It has three ways to find memory for a block:
//  - grow: map new pages where the fewest are lacking;
//  - lend: map scattered free pages side by side in an alias. Queued work may still be using them
//    at their old addresses, since those stay mapped and stream order protects the reuse;
//  - trade: release idle pages to make room for growth, where lending is not possible.
// It never waits.
class Pager {
 public:
  Pager(const Shared& shared, FreeSpace& space);

  // Gives everything back, live blocks included. No queued work may be using them.
  void close();

  // Null if this effort is not enough. If it throws, the heap is as usable as before.
  Block* supply(const Need& need, std::size_t peak, Effort effort);
  // The block ends where its pages do, and nothing is mapped on either side of them.
  Block* isolate(const Need& need);
  // On a miss: whether the need's stream is still to keep to its own blocks.
  bool stays_apart(const Need& need);
  // Null unless the stream's own free blocks are enough.
  Block* lend_own(const Need& need);
  // Null unless an alias shows free memory at all of these addresses.
  Block* lend_at(Address address, const Need& need);
  [[gnu::noinline]] void take_back(Block* loan, Mark mark);

  // Whether the need is met by lending, which unlike trading does not need its stream to be idle.
  [[nodiscard]] bool lends(const Need& need) const {
    return can_alias() && need.zone == Zone::large && need.timeline != idle_timeline;
  }
  [[nodiscard]] bool can_alias() const { return memory_.traits().can_alias; }
  // Whether the next new alias would push out old ones.
  [[nodiscard]] bool crowded() const { return aliases_.crowded(); }

  // Releases idle pages until at most `keep` bytes are cached.
  void release(std::size_t keep);
  // Gives back the idle aliases, and the ranges that have no pages left.
  void release_addresses();

  Sleeper& sleeper() { return sleeper_; }
  [[nodiscard]] const PageTable& pages() const { return pages_; }
  [[nodiscard]] const Aliases& aliases() const { return aliases_; }

 private:
  void note_busy_streams(const Need& need, std::size_t peak);
  Bounds bounds_for(const Need& need, std::size_t peak, Effort effort);
  Spot spot_for(const Need& need);
  void add_range(Zone zone, std::size_t bytes);
  Address place_between_guards(const Need& need, std::size_t size);
  std::size_t room_for(std::size_t growth);
  void grow(const Need& need, const Spot& spot, std::size_t bytes, std::size_t peak);
  void add_pages(std::span<const Span> spans, Zone zone);
  Block* try_to_lend(const Need& need, bool over_budget, Effort effort, std::size_t& growth);
  [[nodiscard]] bool worth_an_alias(std::size_t growth, std::size_t lesser) const;
  Block* lend(Offer offer, const Need& need);
  bool trade(Span keep, std::size_t least, std::size_t wanted);
  [[nodiscard]] std::size_t held() const { return account_.held(); }
  [[nodiscard]] std::size_t granularity() const { return memory_.traits().granularity; }

  FreeSpace& space_;
  StreamOrder& order_;
  Account& account_;
  CountedMemory memory_;
  PageTable pages_;
  Aliases aliases_;
  Holes holes_;
  Sleeper sleeper_;
  std::size_t calm_misses_ = 0;    // In a row, with no memory waiting for another stream.
  std::size_t pause_ = 0;          // In chances for `lend_own` to map an alias.
  std::size_t chances_ = 0;        // Since it last did.
  std::size_t capacity_ = 0;       // Held and free on the device.
  std::size_t room_asked_at_ = 0;  // The heap's size at that time.
  PerZone<Address> next_guarded_;
};

}  // namespace snug
