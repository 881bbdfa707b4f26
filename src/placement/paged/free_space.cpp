#include "placement/paged/free_space.hpp"

#include <utility>

namespace snug {

void FreeSpace::add_timelines(std::size_t count) {
  while (owners_.size() < count) owners_.push_back(std::make_unique<Owner>());
}

Block* FreeSpace::cut(Block* first, Address address, std::size_t size) {
  blocks_.reserve(2);
  Block* block = first;
  unlist(block);
  if (block->address != address) {
    block = blocks_.split(first, address);
    list(first);
  }
  Block* last = block;
  const Address end = address + size;
  while (last->end() < end) unlist(last = last->after);
  if (last->end() > end) list(blocks_.split(last, end));
  while (block->end() < end) blocks_.merge_next(block);
  block->state = BlockState::live;
  return block;
}

std::size_t FreeSpace::busy_bytes_except(TimelineId timeline) const {
  std::size_t bytes = 0;
  for (TimelineId other = idle_timeline + 1; other < timeline_count(); ++other) {
    if (other == timeline) continue;
    std::size_t left = tuning::blocks_looked_at;
    index(other, Zone::large).for_each_downwards(mib, [&](const Block* block) {
      bytes += block->size - block->clean;
      return --left > 0;
    });
  }
  return bytes;
}

Block* FreeSpace::block_at(Address address) const {
  for (const Range& range : ranges_) {
    if (!range.contains({address, 1})) continue;
    Block* block = range.first;
    while (block->end() <= address) block = block->after;
    return block;
  }
  return nullptr;
}

void FreeSpace::adopt(const Need& need, std::size_t least, std::size_t tries) {
  if (index(need.timeline, need.zone).empty()) return;
  const auto usable = [&](const Block* block) {
    return block != nullptr && block->free_for(need.timeline);
  };
  // Merging destroys nodes, so each run is listed once, by its first block, before any is merged.
  std::vector<Block*> firsts;
  for (const TimelineId timeline : {need.timeline, idle_timeline}) {
    std::size_t left = tries;
    index(timeline, need.zone).for_each_downwards(least, [&](Block* block) {
      if (usable(block->before) || usable(block->after)) {
        while (usable(block->before)) block = block->before;
        firsts.push_back(block);
      }
      return --left > 0;
    });
  }
  std::ranges::sort(firsts, {}, &Block::address);
  firsts.erase(std::ranges::unique(firsts).begin(), firsts.end());
  for (Block* first : firsts) merge_run(first, need.timeline);
}

Block* FreeSpace::merge_run(Block* block, TimelineId timeline) {
  while (block->before != nullptr && block->before->free_for(timeline)) block = block->before;
  unlist(block);
  while (block->after != nullptr && block->after->free_for(timeline)) {
    unlist(block->after);
    blocks_.merge_next(block);
  }
  list(block);
  return block;
}

Block* FreeSpace::create_loan(Address address, std::size_t size) {
  return blocks_.create(
      {.address = address, .size = size, .loan = true, .state = BlockState::live});
}

void FreeSpace::add_to_loan(Block* loan, Block* hole, Address address, std::size_t size) {
  Block* part = cut(hole, address, size);
  part->state = BlockState::lent;
  part->next = std::exchange(loan->after, part);
  if (!planted("loan_forgets_its_parts_marks")) loan->set_mark(later(loan->mark(), part->mark()));
}

void FreeSpace::return_loan(Block* loan, Mark mark) {
  for (Block* part = loan->after; part != nullptr;) give(std::exchange(part, part->next), mark);
  blocks_.destroy(loan);
}

void FreeSpace::make_idle(TimelineId timeline, Tick passed) {
  Owner& owner = *owners_[timeline];
  // With no news, only idle ends are left to find, and only the largest are worth the walk.
  const bool news = passed > owner.collected;
  std::vector<Block*> found;
  for (const Zone zone : zones) {
    std::size_t left = news ? unlimited : tuning::blocks_looked_at;
    owner.indexes[zone].for_each_downwards(news ? 0 : mib, [&](Block* block) {
      if (block->tick <= passed || block->clean > 0) found.push_back(block);
      return --left > 0;
    });
  }
  blocks_.reserve(found.size());
  for (Block* block : found) {
    unlist(block);
    if (block->tick > passed && block->clean < block->size) {
      Block* busy = std::exchange(block, blocks_.split(block, block->end() - block->clean));
      list(busy);
    }
    give(block, Mark{});
  }
  owner.collected = passed;
}

void FreeSpace::add_range(Zone zone, Address address, std::size_t size) {
  blocks_.reserve(1);
  ranges_.reserve(ranges_.size() + 1);
  Block*& gap = gaps_[zone][address];
  gap = blocks_.create({.address = address, .size = size, .zone = zone});
  ranges_.push_back({{address, size}, gap});
}

void FreeSpace::remove_range(const Range& range) {
  SNUG_CHECK(range.empty());
  Block* gap = range.first;
  gaps_[gap->zone].erase(gap->address);
  std::erase_if(ranges_, [&](const Range& each) { return each.first == gap; });
  blocks_.destroy(gap);
}

Block* FreeSpace::back(Zone zone, Address address, std::size_t size) {
  auto& gaps = gaps_[zone];
  const auto entry = std::prev(gaps.upper_bound(address));
  Block* block = entry->second;
  const Address end = address + size;
  SNUG_CHECK(end <= block->end());
  blocks_.reserve(2);
  if (end < block->end()) {
    Block*& rest = gaps[end];
    rest = blocks_.split(block, end);
  }
  if (block->address < address) {
    block = blocks_.split(block, address);
  } else {
    gaps.erase(entry);
  }
  return give(block, Mark{});
}

void FreeSpace::unback(Block* block, Address address, std::size_t size) {
  const Address end = address + size;
  SNUG_CHECK(block->state == BlockState::free && block->address <= address && end <= block->end());
  auto& gaps = gaps_[block->zone];
  blocks_.reserve(2);
  Block*& gap = gaps[address];

  unlist(block);
  if (end < block->end()) list(blocks_.split(block, end));
  gap = block;
  if (block->address < address) {
    gap = blocks_.split(block, address);
    list(block);
  }
  gap->state = BlockState::gap;
  gap->set_mark({});

  const auto merge_gaps = [&](Block* lower, const Block* upper) {
    if (lower == nullptr || upper == nullptr || lower->state != upper->state) return;
    gaps.erase(upper->address);
    blocks_.merge_next(lower);
  };
  merge_gaps(gap, gap->after);
  merge_gaps(gap->before, gap);
}

}  // namespace snug
