#include "heap/paged/paged.hpp"

#include <algorithm>

namespace snug {

Block* Paged::supply(const Need& need, std::size_t peak, Effort effort) {
  // An old alias can be dropped only once it is known to be idle.
  if (effort == Effort::within_budget && pager_.crowded()) shared_.order.poll(need.timeline);
  // Keeping the zones apart matters less than the request.
  Need wanted = need;
  if (effort == Effort::last) wanted.zone = need.zone == Zone::small ? Zone::large : Zone::small;

  // There can be a million small free blocks, and growing by a page is cheaper than walking them.
  const bool thorough = wanted.zone == Zone::large || effort >= Effort::tight;
  const std::size_t tries = thorough ? unlimited : 64;
  space_.adopt(wanted, effort >= Effort::tight ? 0 : std::min(wanted.size, mib) / 2, tries);
  if (Block* block = space_.take(wanted)) return block;
  if (Block* block = space_.search(wanted, tries)) return block;
  return pager_.supply(wanted, peak, effort);
}

Patience Paged::patience(const Need& need) const {
  if (pager_.lends(need)) return Patience::none;
  // Without aliases, the only way to move the stream's own free pages is to wait for it.
  const bool could_move = !pager_.can_alias() && shared_.stats.cached() >= need.size;
  return could_move ? Patience::wait : Patience::poll;
}

}  // namespace snug
