#pragma once

#include "placement/paged/aliases.hpp"
#include "placement/paged/allowance.hpp"

namespace snug {

// How much it matters that the heap does not grow.
enum class Pressure : std::uint8_t {
  none,             // The growth is within the budget.
  over_budget,      // It is worth what the allowance covers.
  at_any_price,     // It would pass a limit, or the host is far ahead.
  short_of_memory,  // It has been refused.
};

// Makes one block of scattered free pages, by mapping them side by side in an alias. Queued work
// may still be using them at their old addresses, since those stay mapped and stream order protects
// the reuse.
class Lender {
 public:
  Lender(const Shared& shared, FreeSpace& space, const PageStore& pages, Aliases& aliases,
         Allowance& allowance)
      : shared_(shared), space_(space), pages_(pages), aliases_(aliases), allowance_(allowance) {}

  [[nodiscard]] bool serves(const Need& need) const {
    return shared_.memory.traits().can_alias && need.zone == Zone::large && !need.for_host;
  }

  // A loan in place of `growth`. If the holes are too few, `growth` is lowered to what they lack.
  Block* lend(const Need& need, Pressure pressure, std::size_t& growth);
  // Null unless the stream's own free blocks are enough.
  Block* lend_own(const Need& need);
  // Null unless an alias shows free memory at all of these addresses.
  Block* lend_at(Address address, const Need& need);
  [[gnu::noinline]] void take_back(Block* loan, Mark mark);

 private:
  Block* hand_over(Offer offer, const Need& need);

  const Shared& shared_;
  FreeSpace& space_;
  const PageStore& pages_;
  Aliases& aliases_;
  Allowance& allowance_;
  Holes holes_;
  std::size_t pause_ = 0;    // In chances for `lend_own` to map an alias.
  std::size_t chances_ = 0;  // Since it last did.
};

}  // namespace snug
