// Where the heap should grow. Pure arithmetic.
//
// A range fills from its lower end. Its **annex** fills from the upper end down, with blocks that
// are kept away from far larger ones.
#pragma once

#include "placement/paged/free_space.hpp"

namespace snug {

// A place for a block, and the parts of it that have no pages.
struct Spot {
  Block* first = nullptr;  // Holds `address`.
  Address address = 0;
  std::vector<Span> lacking;
  std::size_t lacking_bytes = 0;
  Span gap;  // Holds the last of `lacking`.
};

// Such a gap has the annex at its upper end, even once it has given up `taken` bytes.
inline bool is_wide_gap(const Block* block, std::size_t taken) {
  return block != nullptr && block->state == BlockState::gap &&
         block->size >= taken + tuning::wide_gap;
}

struct Search {
  std::optional<Address> near;  // Tries only a few dozen gaps around this address.
  bool in_annex = false;        // Also tries above wide gaps.
};

// Among the places next to or across gaps, the one that lacks the fewest bytes.
std::optional<Spot> find_spot(const FreeSpace& space, const Need& need, std::size_t granularity,
                              const Search& search);

// The place in the annex that lies across the gap from `spot`, or else `spot`.
Spot spot_in_annex(Spot spot, const Need& need, std::size_t granularity);

}  // namespace snug
