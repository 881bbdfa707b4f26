#include "placement/quarantine/quarantine.hpp"

#include "placement/paged/paged.hpp"

#include "base/check.hpp"
#include "base/text.hpp"

namespace snug {

Quarantine::Quarantine(StrategyName name, const Shared& shared, const Poison& poison,
                       std::string tag)
    : shared_{shared.memory.in_finest_pages(), shared.order, shared.usage, shared.budget},
      poison_(poison),
      tag_(std::move(tag)),
      unit_(name == StrategyName::paged ? shared_.memory.traits().granularity : min_alignment),
      largest_(name == StrategyName::paged ? 4 * mib : most_bytes),
      inner_(make_strategy(name, shared_)) {}

Block* Quarantine::supply(const Need& need, Effort effort) {
  if (!guarding()) {
    let_all_go();
    return inner_->supply(need, effort);
  }
  if (effort >= Effort::tight) release(0, Release::all);
  Entries made(1);
  Block* block = made.front().block = inner_->isolate(need);
  if (block == nullptr) return nullptr;
  undo_on_failure(
      [&] {
        // The need is rounded up, so the margin starts somewhere in its last unit.
        const Address from = block->address + need.size - min_alignment;
        poison_.apply({from, block->end() - from}, shared_.memory.traits());
        by_block_.emplace(block, made.begin());
      },
      [&] { inner_->give(block, {}); });
  active_.splice(active_.end(), made);
  return block;
}

Block* Quarantine::take_at(Address address, const Need& need) {
  let_all_go();
  return inner_->take_at(address, need);
}

void Quarantine::give(Block* block, Mark mark) {
  const auto entry = by_block_.extract(block);
  if (entry && guarding()) {
    block->state = BlockState::pending;
    block->set_mark(mark);
    freed_.splice(freed_.end(), active_, entry.mapped());
    return;
  }
  if (entry) active_.erase(entry.mapped());
  inner_->give(block, mark);
}

void Quarantine::release(std::size_t keep, Release /*how*/) {
  mend_pages();
  poison_the_idle(std::min(keep, largest_));
  for (inner_->release(0, Release::all); !poisoned_.empty(); inner_->release(0, Release::all)) {
    if (shared_.usage.cached() <= keep && poisoned_bytes_ <= most_bytes &&
        poisoned_.size() <= most_buffers) {
      return;
    }
    Block* oldest = poisoned_.front().block;
    check_freed(*oldest);
    poisoned_bytes_ -= weight_of(*oldest);
    poisoned_.pop_front();
    inner_->give(oldest, {});
  }
}

void Quarantine::drop_vacant_pages() {
  let_all_go();
  inner_->drop_vacant_pages();
}

Unused Quarantine::find_unused(const Look& look) {
  const std::size_t cached = shared_.usage.cached();
  if (std::exchange(cached_, cached) != cached) unchanged_since_ = look.now;
  const bool is_needed = std::ranges::max(look.needed.values) > 0;
  if (cached == 0 || is_needed || unchanged_since_ > look.period_start) return Unused::nothing;
  return inner_->paged() != nullptr ? Unused::pages : Unused::allocations;
}

// A buffer of more than `most` bytes goes back at once.
void Quarantine::poison_the_idle(std::size_t most) {
  for (auto next = freed_.begin(); next != freed_.end();) {
    const auto entry = next++;
    Block* block = entry->block;
    if (!shared_.order.passed(block->mark())) continue;
    check_margin(*entry);
    if (weight_of(*block) > most) {
      freed_.erase(entry);
      inner_->give(block, {});
      continue;
    }
    poison_.apply({block->address, block->size}, shared_.memory.traits());
    poisoned_bytes_ += weight_of(*block);
    poisoned_.splice(poisoned_.end(), freed_, entry);
  }
}

// The patterns cannot be read or written where a failed move has left addresses unmapped.
void Quarantine::mend_pages() const {
  if (Paged* pages = inner_->paged()) pages->pages().mend();
}

void Quarantine::inspect() const {
  mend_pages();
  for (const Entries* list : {&active_, &freed_}) {
    for (const Entry& entry : *list) check_margin(entry);
  }
  for (const Entry& entry : poisoned_) check_freed(*entry.block);
}

void Quarantine::check_margin(const Entry& entry) const {
  if (entry.has_margin) check(*entry.block, entry.block->requested, "overrun");
}

void Quarantine::check_freed(const Block& block) const {
  check(block, 0, "use after free");
}

void Quarantine::check(const Block& block, std::size_t from, const char* bug) const {
  const std::optional<Address> written =
      poison_.first_change({block.address + from, block.size - from}, shared_.memory.traits());
  if (!written) return;
  report(std::runtime_error(fmt::format(
      "{} on {}: something wrote at offset {} of the buffer of {} bytes at {}{}", bug,
      poison_.place(), *written - block.address, block.requested, to_pointer(block.address),
      tag_.empty() ? "" : fmt::format(", with the tag {}", quote(tag_)))));
  std::abort();
}

void Quarantine::forget_contents() {
  unpoison_all();
  for (Entries* list : {&active_, &freed_}) {
    for (Entry& entry : *list) entry.has_margin = false;
  }
}

void Quarantine::unpoison_all() {
  freed_.splice(freed_.begin(), poisoned_);
  poisoned_bytes_ = 0;
}

void Quarantine::let_all_go() {
  unpoison_all();
  for (const Entry& entry : freed_) inner_->give(entry.block, entry.block->mark());
  freed_.clear();
}

Audit Quarantine::verify() const {
  Audit audit = inner_->verify();
  std::size_t weight = 0;
  for (const Entry& entry : freed_) audit.active -= entry.block->size;
  for (const Entry& entry : poisoned_) {
    audit.active -= entry.block->size;
    weight += weight_of(*entry.block);
  }
  SNUG_CHECK(weight == poisoned_bytes_ && by_block_.size() == active_.size());
  return audit;
}

}  // namespace snug
