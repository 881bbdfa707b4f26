#include "placement/paged/spots.hpp"

namespace snug {
namespace {

// Slides a window of the need's size along one run of gaps and free blocks.
class Window {
 public:
  Window(Block* first, std::size_t size) : first_(first), last_(first), size_(size) {
    gaps_ = gap_size(first);
  }

  // The unbacked bytes in the window. `start` must not decrease.
  std::size_t lacking_at(Address start) {
    while (last_->end() < start + size_) gaps_ += gap_size(last_ = last_->after);
    for (; first_->end() <= start; first_ = first_->after) gaps_ -= gap_size(first_);
    return gaps_ - std::min(gap_size(first_), start - first_->address) -
           std::min(gap_size(last_), last_->end() - start - size_);
  }
  [[nodiscard]] Block* first() const { return first_; }

 private:
  static std::size_t gap_size(const Block* block) {
    return block->state == BlockState::gap ? block->size : 0;
  }

  Block* first_;
  const Block* last_;
  std::size_t size_;
  std::size_t gaps_ = 0;
};

Spot spot_at(Block* first, Address address, std::size_t size, std::size_t granularity) {
  Spot spot{.first = first, .address = address};
  const Address begin = align_down(address, granularity);
  const Address end = align_up(address + size, granularity);
  for (const Block* block = first; block != nullptr && block->address < end; block = block->after) {
    if (block->state != BlockState::gap) continue;
    const Address from = std::max(block->address, begin);
    spot.lacking.push_back({from, std::min(block->end(), end) - from});
    spot.lacking_bytes += spot.lacking.back().size;
    spot.gap = {block->address, block->size};
  }
  return spot;
}

bool is_open(const Block* block, const Need& need) {
  return block != nullptr && (block->state == BlockState::gap || block->free_for(need.timeline));
}

struct Candidate {
  Block* first = nullptr;
  Address address = 0;
  std::size_t lacking = unlimited;
};

// Improves on `best` within the run around a gap. Returns where the run ends.
Address try_run(Block* gap, const Need& need, bool in_annex, Candidate& best) {
  Block* first = gap;
  const Block* last = gap;
  while (is_open(first->before, need)) first = first->before;
  while (is_open(last->after, need)) last = last->after;
  if (align_up(first->address, need.alignment) + need.size > last->end()) return last->end();

  // The best window starts with a block or ends with the run.
  const Address last_start = align_down(last->end() - need.size, need.alignment);
  Window window(first, need.size);
  for (const Block* block = first;; block = block->after) {
    const bool open = is_open(block, need);
    const Address start =
        open ? std::min(align_up(block->address, need.alignment), last_start) : last_start;
    if (const std::size_t lacking = window.lacking_at(start); lacking < best.lacking) {
      best = {window.first(), start, lacking};
    }
    if (!open || start == last_start || (!in_annex && is_wide_gap(block, need.padded_size())))
      return last->end();
  }
}

}  // namespace

std::optional<Spot> find_spot(const FreeSpace& space, const Need& need, std::size_t granularity,
                              const Search& search) {
  const auto& gaps = space.gaps(need.zone);
  auto begin = gaps.begin();
  auto end = gaps.end();
  if (search.near && gaps.size() > tuning::gaps_looked_at) {
    begin = end = gaps.lower_bound(*search.near);
    for (std::size_t i = 0; i < tuning::gaps_looked_at / 2; ++i) {
      if (begin != gaps.begin()) --begin;
      if (end != gaps.end()) ++end;
    }
  }
  Candidate best;
  for (Address done = 0; begin != end; ++begin) {
    if (begin->first >= done) done = try_run(begin->second, need, search.in_annex, best);
  }
  if (best.first == nullptr) return {};
  return spot_at(best.first, best.address, need.size, granularity);
}

Spot spot_in_annex(Spot spot, const Need& need, std::size_t granularity) {
  Block* block = spot.first;
  while (is_open(block, need) && !is_wide_gap(block, need.padded_size())) block = block->after;
  if (!is_open(block, need)) return spot;
  while (block->after != nullptr && block->after->free_for(need.timeline)) block = block->after;
  const Address address = align_down(block->end() - need.size, need.alignment);
  while (block->address > address) block = block->before;
  return spot_at(block, address, need.size, granularity);
}

}  // namespace snug
