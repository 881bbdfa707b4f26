#include "heap/paged/growth.hpp"

#include <algorithm>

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

void list_lacking(Spot& spot, std::size_t size, std::size_t granularity) {
  const Address begin = align_down(spot.address, granularity);
  const Address end = align_up(spot.address + size, granularity);
  for (const Block* block = spot.first; block != nullptr && block->address < end;
       block = block->after) {
    if (block->state != BlockState::gap) continue;
    const Address from = std::max(block->address, begin);
    spot.lacking.push_back({from, std::min(block->end(), end) - from});
    spot.lacking_bytes += spot.lacking.back().size;
  }
}

}  // namespace

std::optional<Spot> find_spot(const FreeSpace& space, const Need& need, std::size_t granularity) {
  const auto open = [&](const Block* block) {
    return block != nullptr && (block->state == BlockState::gap || block->free_for(need.timeline));
  };
  Spot best;
  std::size_t least = unlimited;
  Address done = 0;
  for (const auto& [address, gap] : space.gaps(need.zone)) {
    if (address < done) continue;
    Block* first = gap;
    const Block* last = gap;
    while (open(first->before)) first = first->before;
    while (open(last->after)) last = last->after;
    done = last->end();
    if (align_up(first->address, need.alignment) + need.size > done) continue;

    // The best window starts with a block or ends with the run.
    const Address last_start = align_down(done - need.size, need.alignment);
    Window window(first, need.size);
    Address start = 0;
    for (const Block* block = first; start < last_start;
         block = block != nullptr ? block->after : nullptr) {
      start =
          open(block) ? std::min(align_up(block->address, need.alignment), last_start) : last_start;
      const std::size_t lacking = window.lacking_at(start);
      if (lacking >= least) continue;
      least = lacking;
      best.first = window.first();
      best.address = start;
    }
  }
  if (best.first == nullptr) return {};
  list_lacking(best, need.size, granularity);
  return best;
}

// The driver charges per page, not per byte, so pages should be big. But a page that holds any live
// byte can be neither released nor lent whole, so each free block strands about one. Tying the size
// to the heap's keeps that loss a small share. Large blocks leave few holes, and so get more.
std::size_t page_size_for(const Scale& scale, const MemoryTraits& traits) {
  constexpr std::size_t most_pages_per_block = 8192;
  // Trading leaves gaps, and so more holes than lending does.
  const std::size_t for_request = traits.can_alias ? scale.request / 16 : 0;
  const std::size_t for_heap = std::clamp(for_request, scale.heap / 256, scale.heap / 144);
  // As the room runs out, the loss decides whether the job runs at all.
  const std::size_t for_room = std::max(scale.room / 1024, 4 * mib);
  const std::size_t size =
      traits.pages_are_cheap ? 0 : std::min(std::clamp(for_heap, 6 * mib, 64 * mib), for_room);
  return align_down(std::max({size, scale.request / most_pages_per_block, traits.granularity}),
                    traits.granularity);
}

std::vector<Span> cut_into_pages(const std::vector<Span>& spans, std::size_t bytes,
                                 std::size_t page_size) {
  std::vector<Span> pages;
  for (Span span : spans) {
    while (span.size > 0 && bytes > 0) {
      const std::size_t size = std::min({span.size, bytes, page_size});
      pages.push_back({span.address, size});
      span = {span.address + size, span.size - size};
      bytes -= size;
    }
  }
  return pages;
}

}  // namespace snug
