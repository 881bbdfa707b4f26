#include "placement/paged/lender.hpp"

namespace snug {

// An alias that is mapped already is taken ahead of growth: it costs no driver call, and leaves the
// layout as it is.
Block* Lender::lend(const Need& need, Pressure pressure, std::size_t& growth) {
  const bool forced = pressure >= Pressure::at_any_price;
  const bool tight = pressure == Pressure::short_of_memory;
  const auto affords = [&](tuning::Cost cost, std::size_t spared) {
    return forced || allowance_.covers(cost, spared);
  };
  const auto spend = [&](tuning::Cost cost) {
    if (!forced) allowance_.spend(cost);
  };
  if (pressure == Pressure::none && aliases_.all().empty()) return nullptr;
  if (!affords(tuning::cost_of_looking, growth)) return nullptr;
  holes_.gather(space_, need.timeline, /*idle_too=*/true, tight ? 0 : shared_.granularity() / 2,
                tight ? unlimited : 2 * need.padded_size());
  spend(Allowance::times(tuning::cost_of_looking,
                         holes_.count() + std::min(aliases_.all().size(), tuning::most_aliases)));
  if (auto offer = aliases_.find(holes_, need)) return hand_over(std::move(*offer), need);
  // Where no old alias can make way, growth comes first.
  if (pressure == Pressure::none || (shared_.usage.pinned() && aliases_.crowded() && !tight)) {
    return nullptr;
  }
  const std::vector<Span> spans = holes_.pick(pages_, need.padded_size());
  const std::size_t shortfall = minus_or_zero(need.padded_size(), total_size(spans));
  const std::size_t lesser = std::min(growth, align_up(shortfall, shared_.granularity()));
  // Reserving its addresses costs about one mapping, and an old alias may have to go.
  std::size_t mappings = 1;
  for (const Span& span : spans) pages_.for_each(span, [&](const Page& /*page*/) { ++mappings; });
  if (aliases_.crowded()) mappings *= 2;
  const tuning::Cost cost = Allowance::times(tuning::cost_of_mapping, mappings);
  if (!affords(cost, growth - lesser)) return nullptr;
  if (shortfall == 0) {
    spend(cost);
    return hand_over(aliases_.add(spans, holes_, need), need);
  }
  // Holes that are passed over are not lost: they count towards the next growth.
  const std::size_t least =
      std::max(shared_.usage.held() / tuning::least_spared_share, tuning::least_spared);
  if (forced || growth - lesser >= least) growth = lesser;
  return nullptr;
}

// Here a new alias only spares idle memory, so it is worth the host's time only while the stream
// has work queued. Each time the stream runs dry meanwhile, or the driver refuses, twice as many
// chances are let go.
Block* Lender::lend_own(const Need& need) {
  if (!serves(need)) return nullptr;
  holes_.gather(space_, need.timeline, /*idle_too=*/false, shared_.granularity() / 2,
                2 * need.padded_size());
  if (auto offer = aliases_.find(holes_, need)) return hand_over(std::move(*offer), need);
  const std::vector<Span> spans = holes_.pick(pages_, need.padded_size());
  if (total_size(spans) < need.padded_size() || aliases_.crowded() || ++chances_ <= pause_)
    return nullptr;
  // Such a stream has no events of its own to ask.
  if (const auto& slot = shared_.order.streams[need.timeline]; slot.device_synced && !slot.attached)
    return nullptr;
  const auto is_busy = [&] {
    shared_.order.poll(need.timeline);
    return !shared_.order.finished(need.timeline);
  };
  if (!is_busy()) return nullptr;
  chances_ = 0;
  pause_ = std::min((2 * pause_) + 1, tuning::longest_pause);
  Offer offer = aliases_.add(spans, holes_, need);
  if (is_busy()) pause_ /= 4;
  return hand_over(std::move(offer), need);
}

Block* Lender::hand_over(Offer offer, const Need& need) {
  // From the top down, so that each part's hole is still the block that holds it.
  std::ranges::sort(offer.parts, std::greater{}, &Offer::Part::address);
  aliases_.wake(*offer.alias, {offer.address, need.size});
  space_.reserve_loan(offer.parts.size());
  aliases_.lend(*offer.alias);
  ++shared_.usage.counts().loans;
  Block* loan = space_.create_loan(offer.address, need.size);
  for (const Offer::Part& part : offer.parts) {
    shared_.usage.tell(Change::unmapped, part, part.hole->zone);
    space_.add_to_loan(loan, part.hole, part.address, part.size);
  }
  shared_.usage.tell(Change::mapped, {loan->address, loan->size}, loan->zone);
  return loan;
}

Block* Lender::lend_at(Address address, const Need& need) {
  Offer offer{.alias = aliases_.around(address), .address = address, .parts = {}};
  if (offer.alias == nullptr) return nullptr;
  holes_.gather(space_, need.timeline, /*idle_too=*/true, 0, unlimited);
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
  return found == need.size ? hand_over(std::move(offer), need) : nullptr;
}

void Lender::take_back(Block* loan, Mark mark) {
  shared_.usage.tell(Change::unmapped, {loan->address, loan->size}, loan->zone);
  for (const Block* part = loan->after; part != nullptr; part = part->next) {
    shared_.usage.tell(Change::mapped, {part->address, part->size}, part->zone);
  }
  Aliases::take_back(*aliases_.around(loan->address), mark);
  space_.return_loan(loan, planted("loan_comes_back_idle") ? Mark{} : mark);
}

}  // namespace snug
