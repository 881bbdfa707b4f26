#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "heap/aliases.hpp"
#include "heap/growth.hpp"

namespace snug {

// How far held memory may exceed the peak of allocated bytes before pages move.
constexpr std::size_t slack_for(std::size_t peak) {
  return std::max(peak / 100, 8 * mib);
}

// How far a miss may go. The heap tries them in this order.
enum class Effort : std::uint8_t {
  within_budget,  // Grow only while held memory is within a small slack of the peak.
  over_budget,    // Grow by whatever the idle pages cannot supply.
  tight,          // The same, within what the device says is free.
  last,           // Without aliases, in case it was their mappings that the driver refused.
};

// The miss path of the `paged` strategy. It has three ways to find memory for a block:
//  - grow: map new pages where the fewest are lacking;
//  - lend: map scattered free pages side by side in an alias. Queued work may still be using them
//  at
//    their old addresses, since those stay mapped and stream order protects the reuse;
//  - trade: release idle pages to make room for growth, where lending is not possible.
// It never waits.
class Pager {
 public:
  Pager(VirtualMemory& memory, FreeSpace& space, const StreamOrder& order, Stats& stats);

  // Gives everything back, live blocks included. No queued work may be using them.
  void close();

  // Null if this effort is not enough. If it throws, the heap is as usable as before.
  Block* supply(const Need& need, std::size_t peak, Effort effort);
  void take_back(Block* loan, Mark mark);

  // Whether the need is met by lending, which unlike trading does not need its stream to be idle.
  [[nodiscard]] bool lends(const Need& need) const {
    return can_alias() && need.zone == Zone::large;
  }
  [[nodiscard]] bool can_alias() const { return memory_.traits().can_alias; }
  // Whether the next new alias would push out old ones.
  [[nodiscard]] bool crowded() const { return aliases_.crowded(); }

  // Releases idle pages until at most `keep` bytes are cached.
  void release(std::size_t keep);
  // Gives back the idle aliases, and the ranges that have no pages left.
  void release_addresses();

  [[nodiscard]] std::size_t limit() const { return limit_; }
  void set_limit(std::size_t limit) { limit_ = limit; }
  [[nodiscard]] const PageTable& pages() const { return pages_; }
  [[nodiscard]] const Aliases& aliases() const { return aliases_; }

 private:
  // Bounds on held memory: growth is preferred up to `soft`, and allowed up to `hard`.
  struct Bounds {
    std::size_t soft = 0;
    std::size_t hard = 0;
  };

  Bounds bounds_for(const Need& need, std::size_t peak, Effort effort);
  Spot spot_for(const Need& need);
  void add_range(const Need& need);
  void grow(const Need& need, const Spot& spot, std::size_t bytes, std::size_t peak);
  Block* try_to_lend(const Need& need, bool may_map, std::size_t& growth);
  Block* lend(Offer offer, const Need& need);
  bool trade(Span keep, std::size_t least, std::size_t wanted);
  [[nodiscard]] std::size_t held() const { return stats_.held.all.current(); }
  [[nodiscard]] std::size_t granularity() const { return memory_.traits().granularity; }

  FreeSpace& space_;
  const StreamOrder& order_;
  Stats& stats_;
  CountedMemory memory_;
  PageTable pages_;
  Aliases aliases_;
  Holes holes_;
  std::size_t limit_ = unlimited;
};

}  // namespace snug
