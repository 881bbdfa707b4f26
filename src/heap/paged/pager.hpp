#pragma once

#include <cstddef>
#include <vector>

#include "heap/paged/idle_pages.hpp"
#include "heap/paged/lender.hpp"
#include "heap/paged/page_sizes.hpp"
#include "heap/paged/pin_watch.hpp"
#include "heap/paged/sleeper.hpp"
#include "heap/strategy.hpp"

namespace snug {

// The miss path of the `paged` strategy. It has three ways to find memory for a block:
//  - grow: map new pages where the fewest are lacking;
//  - lend: map scattered free pages side by side in an alias;
//  - trade: release idle pages to make room for growth, where lending is not possible.
// While the device has room, it lends and trades only as far as its allowance goes. It never waits.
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
  // For a need that only the frontier holds: a block there, or in the annex.
  Block* spare_frontier(const Need& need, Block* frontier, std::size_t peak);

  // Whether the need is met by lending, which unlike trading does not need its stream to be idle.
  [[nodiscard]] bool lends(const Need& need) const { return lender_.serves(need); }
  [[nodiscard]] bool can_alias() const { return memory_.traits().can_alias; }
  // Whether idle pages would be traded for the need, if there were any.
  bool would_trade(const Need& need);
  // Whether the next new alias would push out old ones.
  [[nodiscard]] bool crowded() const { return aliases_.crowded(); }

  // Releases idle pages until at most `keep` bytes are cached.
  void release(std::size_t keep) { release(keep, 0); }
  void release_surplus(std::size_t keep);
  // Gives back the idle aliases, and the ranges that have no pages left.
  void release_addresses();

  Lender& lender() { return lender_; }
  Sleeper& sleeper() { return sleeper_; }
  [[nodiscard]] const PageTable& pages() const { return pages_; }
  [[nodiscard]] const Aliases& aliases() const { return aliases_; }

 private:
  const Block* keep_off_perch(const Need& need, Spot& spot);
  Block* lend(const Need& need, Pressure pressure, const Block* perch, std::size_t& growth);
  bool may_grow(std::size_t growth, const Bounds& bounds);
  Block* place(const Need& need, Block* first, Address address, const Block* perch);
  void note_busy_streams(const Need& need, std::size_t growth, std::size_t peak);
  Bounds bounds_for(const Need& need, std::size_t peak, Effort effort);
  Pressure pressure_of(const Need& need, std::size_t growth, std::size_t peak,
                       const Bounds& bounds);
  Spot spot_for(const Need& need, Effort effort);
  void add_range(Zone zone, std::size_t bytes);
  Address place_between_guards(const Need& need, std::size_t size);
  [[nodiscard]] bool host_has_time(const Need& need) const;
  std::size_t ceiling(std::size_t growth);
  Block* grow(const Need& need, const Spot& spot, std::size_t bytes, std::size_t spare,
              std::size_t peak);
  Block* add_pages(std::span<const Span> spans, Zone zone);
  bool trade(const Spot& spot, const Need& need, const Bounds& bounds, Effort effort);
  bool must_trade(std::size_t growth);
  std::vector<IdlePages::Found> find_idle(Span keep, std::size_t wanted);
  void release_pages(const std::vector<IdlePages::Found>& idle);
  void release(std::size_t keep, std::size_t least);
  [[nodiscard]] std::size_t held() const { return account_.held(); }
  [[nodiscard]] std::size_t granularity() const { return memory_.traits().granularity; }

  FreeSpace& space_;
  StreamOrder& order_;
  Account& account_;
  CountedMemory memory_;
  PageTable pages_;
  Aliases aliases_;
  Allowance allowance_;
  Lender lender_;
  PageSizes sizes_;
  IdlePages idle_;
  PinWatch pins_;
  Sleeper sleeper_;
  std::size_t calm_misses_ = 0;  // In a row, with no memory waiting for another stream.
  PerZone<Address> last_spot_;
  PerZone<Address> next_guarded_;
};

}  // namespace snug
