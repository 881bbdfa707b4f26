// The part of Pager that lends.
#include <algorithm>
#include <functional>

#include "heap/paged/pager.hpp"

namespace snug {

// An alias that is mapped already is taken ahead of growth: it costs no driver call, and leaves the
// layout as it is. If the holes are too few for a new one, `growth` is lowered to what they lack.
Block* Pager::try_to_lend(const Need& need, bool over_budget, Effort effort, std::size_t& growth) {
  holes_.gather(space_, {idle_timeline, need.timeline}, granularity() / 2);
  if (auto offer = aliases_.find(holes_, need)) return lend(std::move(*offer), need);
  const bool tight = effort >= Effort::tight;
  // Where no old alias can make way, growth comes first.
  if (!over_budget || (account_.keeps_pages && crowded() && !tight)) return nullptr;
  const std::vector<Span> spans = holes_.pick(pages_, need.padded_size());
  const std::size_t shortfall = minus_or_zero(need.padded_size(), total_size(spans));
  if (shortfall == 0) return lend(aliases_.add(spans, holes_, need), need);
  const std::size_t lesser = std::min(growth, align_up(shortfall, granularity()));
  if (tight || worth_an_alias(growth, lesser)) growth = lesser;
  return nullptr;
}

// An alias maps every page of a block again, however few of them the holes supply. Holes that are
// passed over are not lost: they count towards the next growth.
bool Pager::worth_an_alias(std::size_t growth, std::size_t lesser) const {
  const Bounds limits = account_.limits();
  return growth - lesser >= held() / 200 || held() + growth > std::min(limits.soft, limits.hard);
}

// Here a new alias only spares idle memory, so it is worth the host's time only while the stream
// has work queued. Each time the stream runs dry meanwhile, or the driver refuses, twice as many
// chances are let go.
Block* Pager::lend_own(const Need& need) {
  constexpr std::size_t longest_pause = 1024;
  if (!lends(need)) return nullptr;
  holes_.gather(space_, {need.timeline}, granularity() / 2);
  if (auto offer = aliases_.find(holes_, need)) return lend(std::move(*offer), need);
  const std::vector<Span> spans = holes_.pick(pages_, need.padded_size());
  if (total_size(spans) < need.padded_size() || crowded() || ++chances_ <= pause_) return nullptr;
  // Such a stream has no events of its own to ask.
  if (order_.distrusted(need.timeline) && !order_.attached(need.timeline)) return nullptr;
  const auto is_busy = [&] {
    order_.poll(need.timeline);
    return !order_.finished(need.timeline);
  };
  if (!is_busy()) return nullptr;
  chances_ = 0;
  pause_ = std::min((2 * pause_) + 1, longest_pause);
  Offer offer = aliases_.add(spans, holes_, need);
  if (is_busy()) pause_ /= 4;
  return lend(std::move(offer), need);
}

Block* Pager::lend(Offer offer, const Need& need) {
  // From the top down, so that each part's hole is still the block that holds it.
  std::ranges::sort(offer.parts, std::greater{}, &Offer::Part::address);
  space_.reserve_loan(offer.parts.size());
  aliases_.lend(*offer.alias);
  ++account_.counts().loans;
  Block* loan = space_.create_loan(offer.address, need.size);
  for (const Offer::Part& part : offer.parts) {
    account_.tell(Change::unmapped, part, part.hole->zone);
    space_.add_to_loan(loan, part.hole, part.address, part.size);
  }
  account_.tell(Change::mapped, {loan->address, loan->size}, loan->zone);
  return loan;
}

Block* Pager::lend_at(Address address, const Need& need) {
  Offer offer{.alias = aliases_.around(address), .address = address, .parts = {}};
  if (offer.alias == nullptr) return nullptr;
  holes_.gather(space_, {idle_timeline, need.timeline}, 0);
  std::size_t found = 0;
  for (const Alias::View& segment : offer.alias->segments) {
    const Address from = std::max(segment.address, address);
    const Address to = std::min(segment.end(), address + need.size);
    if (from >= to) continue;
    const Span home{segment.home + (from - segment.address), to - from};
    holes_.for_each_within(home, [&](Block* hole, Span free) {
      offer.parts.push_back({free, hole});
      found += free.size;
    });
  }
  return found == need.size ? lend(std::move(offer), need) : nullptr;
}

void Pager::take_back(Block* loan, Mark mark) {
  account_.tell(Change::unmapped, {loan->address, loan->size}, loan->zone);
  for (const Block* part = loan->after; part != nullptr; part = part->next) {
    account_.tell(Change::mapped, {part->address, part->size}, part->zone);
  }
  aliases_.take_back(loan->address, mark);
  space_.return_loan(loan, mark);
}

}  // namespace snug
