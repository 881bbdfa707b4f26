#pragma once

#include <cstddef>
#include <cstdint>

#include "heap/paged/aliases.hpp"
#include "heap/paged/allowance.hpp"
#include "heap/strategy.hpp"

namespace snug {

// How much it matters that the heap does not grow.
enum class Pressure : std::uint8_t {
  none,             // The growth is within the budget.
  over_budget,      // It is worth what the allowance covers.
  at_limit,         // Time is no object: it would pass a limit, or the host is far ahead.
  short_of_memory,  // It has been refused.
};

// Makes one block of scattered free pages, by mapping them side by side in an alias. Queued work
// may still be using them at their old addresses, since those stay mapped and stream order protects
// the reuse.
class Lender {
 public:
  Lender(const Shared& shared, FreeSpace& space, const PageTable& pages, Aliases& aliases,
         Allowance& allowance)
      : space_(space),
        order_(shared.order),
        account_(shared.account),
        pages_(pages),
        aliases_(aliases),
        allowance_(allowance),
        traits_(shared.memory.traits()) {}

  [[nodiscard]] bool serves(const Need& need) const {
    return traits_.can_alias && need.zone == Zone::large && need.timeline != idle_timeline;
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

  FreeSpace& space_;
  StreamOrder& order_;
  Account& account_;
  const PageTable& pages_;
  Aliases& aliases_;
  Allowance& allowance_;
  const MemoryTraits traits_;
  Holes holes_;
  std::size_t pause_ = 0;    // In chances for `lend_own` to map an alias.
  std::size_t chances_ = 0;  // Since it last did.
};

}  // namespace snug
