#include "placement/plain/plain.hpp"

#include <bit>
#include <set>

namespace snug {
namespace {

bool is_whole(const Block& block) {
  return block.before == nullptr && block.after == nullptr;
}

}  // namespace

void Plain::list(Block* block) {
  block->state = BlockState::free;
  trees_[block->zone].insert(block);
  if (is_whole(*block)) allocations_.set_free(*block);
}

void Plain::unlist(Block* block) {
  trees_[block->zone].erase(block);
  if (is_whole(*block)) allocations_.set_used(*block);
}

// Growth is dear and hard to take back, so none is within the budget: the heap first finds out
// which frees have finished.
Block* Plain::supply(const Need& need, Effort effort) {
  if (Block* block = take(need)) return block;
  if (effort == Effort::within_budget) return nullptr;
  allocations_.sweep();
  if (binds_to_streams()) evict_abandoned();

  Plan chosen = plan(need, shared_.budget.peak_with(need), effort);
  if (effort == Effort::over_budget && chosen.budget != unlimited) keep_within_budget(need, chosen);
  const std::size_t size = chosen.size + allocations_.most_padding(chosen.alignment);
  const std::size_t soft = shared_.usage.limits().soft;
  std::size_t least = minus_or_zero(held() + size, shared_.usage.limits().hard);
  std::size_t wanted = std::max(least, minus_or_zero(held() + size, soft));
  // No cache is given up for a request that the device cannot meet anyway.
  if ((wanted > 0 || effort >= Effort::tight) && !shared_.memory.traits().can_oversubscribe) {
    least = std::max(least, minus_or_zero(size, shared_.memory->info().free));
  }
  wanted = effort == Effort::last ? unlimited : std::max(wanted, least);
  return evict(least, wanted) ? grow(need, chosen) : nullptr;
}

// Giving an allocation back blocks until the devices are idle, and keeps other threads from the
// driver meanwhile. So beside a busy device, outgrown ones stay, and the new one gets room to
// spare.
void Plain::keep_within_budget(const Need& need, Plan& plan) {
  const std::size_t roomy = std::bit_ceil(plan.size);
  const bool outgrows = std::ranges::any_of(allocations_.free(), [&](const auto& each) {
    return each.zone == need.zone && each.size > roomy / 2 && each.size < plan.size;
  });
  const std::size_t excess = minus_or_zero(held() + plan.size, plan.budget);
  if (allocations_.free().empty() || (!outgrows && excess == 0)) return;
  const Bounds limits = shared_.usage.limits();
  if (devices_are_idle()) {
    evict(0, excess);
  } else if (held() + roomy <= std::min(limits.soft, limits.hard)) {
    plan.size = roomy;
  }
}

bool Plain::devices_are_idle() const {
  return may_evict() && std::ranges::all_of(shared_.usage.devices(), [&](Streams* device) {
           return shared_.order.is_idle(*device);
         });
}

// Nothing can be unmapped next to a plain allocation, so the block is longer than the need instead.
Block* Plain::isolate(const Need& need) {
  Need longer = need;
  longer.size += 4 * kib;
  return grow(longer, {.size = longer.size, .alignment = need.alignment});
}

Block* Plain::grow(const Need& need, const Plan& plan) {
  blocks_.reserve(3);
  Block* block = blocks_.create({.size = plan.size, .stream = need.owner, .zone = need.zone});
  bool added = false;
  undo_on_failure(
      [&] {
        added = allocations_.add(block, plan.alignment, shared_.usage.limits().hard - held());
      },
      [&] { blocks_.destroy(block); });
  if (added) return cut(block, need);
  blocks_.destroy(block);
  return nullptr;
}

// Releases at least `wanted` bytes if that much is idle, but nothing if `least` is not.
bool Plain::evict(std::size_t least, std::size_t wanted) {
  if (!may_evict()) return least == 0;
  std::vector<Block*> chosen;
  std::size_t bytes = 0;
  for (const Allocations::Allocation& each : allocations_.free()) {
    if (bytes >= wanted) break;
    if (!shared_.order.passed(each.first->mark()) && !planted("busy_segment_evicted")) continue;
    chosen.push_back(each.first);
    bytes += each.size;
  }
  if (bytes < least) return false;
  discard(chosen);
  return true;
}

// The heap forgets streams that have finished. Where many come, such a one is most likely gone, and
// its memory would serve nobody until the device is full.
void Plain::evict_abandoned() {
  if (!may_evict() || !shared_.order.streams.has_seen_a_crowd()) return;
  std::vector<Block*> chosen;
  for (const Allocations::Allocation& each : allocations_.free()) {
    const StreamId owner = each.first->stream;
    const bool forgotten =
        owner != any_stream_id && shared_.order.streams.find(owner) == idle_timeline;
    if (forgotten && shared_.order.passed(each.first->mark())) chosen.push_back(each.first);
  }
  if (!chosen.empty() && devices_are_idle()) discard(chosen);
}

void Plain::discard(const std::vector<Block*>& chosen) {
  for (Block* block : chosen) {
    trees_[block->zone].erase(block);
    allocations_.discard(*block);
    blocks_.destroy(block);
  }
  allocations_.sweep();
}

Block* Plain::take_at(Address address, const Need& need) {
  blocks_.reserve(2);
  for (const auto* list : {&allocations_.used(), &allocations_.free()}) {
    for (const Allocations::Allocation& allocation : *list) {
      if (!allocation.contains({address, need.size})) continue;
      Block* block = allocation.first;
      while (block != nullptr && block->end() < address + need.size) block = block->after;
      const bool fits = block != nullptr && block->address <= address && block->zone == need.zone;
      return fits && block->state == BlockState::free ? cut_at(block, address, need) : nullptr;
    }
  }
  return nullptr;
}

void Plain::describe(const Describe& tell) const {
  for (const auto* allocation : allocations_.oldest_first()) {
    tell(Change::segment_added, *allocation, allocation->zone);
  }
}

void Plain::release(std::size_t keep, Release /*how*/) {
  allocations_.sweep();
  evict(0, minus_or_zero(shared_.usage.cached(), keep));
}

void Plain::release_sparing(std::size_t wanted, const SpanSet& spared) {
  std::vector<Block*> chosen;
  for (const Allocations::Allocation& each : allocations_.free()) {
    if (wanted == 0) break;
    if (spared.overlaps(each) || !shared_.order.passed(each.first->mark())) continue;
    chosen.push_back(each.first);
    wanted = minus_or_zero(wanted, each.size);
  }
  // The program can launch without the heap's lock.
  if (!chosen.empty() && devices_are_idle()) discard(chosen);
}

// Requests that are far smaller than a segment would keep all of it for good, so such a one counts
// as unused too. They then get a segment of their own size.
Unused Plain::find_unused(const Look& look) {
  allocations_.note_uses(look.now);
  unused_.clear();
  has_outsized_ = false;
  for (const Allocations::Allocation& each : allocations_.free()) {
    const std::size_t needed = std::max(look.needed[each.zone], each.last_request);
    const bool is_used = each.free_since > look.period_start;
    if (is_used && needed >= minus_or_zero(each.size, tuning::medium_segment) / 2) continue;
    if (look.just_freed.overlaps(each)) continue;
    unused_.push_back(each.first);
    has_outsized_ |= is_used;
  }
  const bool found = !unused_.empty() || !allocations_.discarded().empty();
  return found ? Unused::allocations : Unused::nothing;
}

// An outsized segment keeps getting new marks, which pass only while the lock holds the job back.
bool Plain::can_release_unused() const {
  const auto is_idle = [&](const Block* block) { return shared_.order.passed(block->mark()); };
  return may_evict() && (has_outsized_ || std::ranges::any_of(unused_, is_idle) ||
                         !allocations_.discarded().empty());
}

void Plain::release_unused() {
  std::erase_if(unused_, [&](const Block* block) { return !shared_.order.passed(block->mark()); });
  if (!unused_.empty() && !devices_are_idle()) unused_.clear();
  discard(std::exchange(unused_, {}));
}

void Plain::close() {
  allocations_.discard_all();
  allocations_.sweep();
}

Audit Plain::verify() const {
  std::set<const Block*> listed;
  for (const Zone zone : zones) {
    const BlockTree& blocks = trees_[zone];
    for (const Block* block = blocks.first_from({}); block != nullptr;
         block = blocks.after(*block)) {
      SNUG_CHECK(block->zone == zone && listed.insert(block).second);
    }
  }
  Audit audit;
  const auto walk = [&](const Allocations::Allocation& allocation, bool wholly_free) {
    const Block* first = allocation.first;
    SNUG_CHECK(wholly_free == (is_whole(*first) && first->state == BlockState::free));
    for (const Block* block = first; block != nullptr; block = block->after) {
      const bool free = block->state == BlockState::free;
      SNUG_CHECK(allocation.contains({block->address, block->size}));
      SNUG_CHECK(block->address % min_alignment == 0 && block->size % min_alignment == 0);
      SNUG_CHECK(listed.erase(block) == (free ? 1 : 0));
      if (const Block* next = block->after) {
        SNUG_CHECK(next->before == block && next->address == block->end());
        SNUG_CHECK(!free || next->state != BlockState::free);
      }
      audit.active += free ? 0 : block->size;
    }
    audit.add_piece(allocation.zone, allocation.size);
  };
  for (const auto& each : allocations_.used()) walk(each, false);
  for (const auto& each : allocations_.free()) walk(each, true);
  for (const auto& each : allocations_.discarded()) audit.add_piece(each.zone, each.size);
  SNUG_CHECK(listed.empty());
  return audit;
}

}  // namespace snug
