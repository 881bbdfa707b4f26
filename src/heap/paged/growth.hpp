// Where the heap should grow, and by which pages. Pure arithmetic.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "heap/paged/free_space.hpp"
#include "heap/paged/page_table.hpp"

namespace snug {

// A place for a block, and the parts of it that have no pages.
struct Spot {
  Block* first = nullptr;  // Holds `address`.
  Address address = 0;
  std::vector<Span> lacking;
  std::size_t lacking_bytes = 0;
};

// Among the places next to or across gaps, the one that lacks the fewest bytes.
std::optional<Spot> find_spot(const FreeSpace& space, const Need& need, std::size_t granularity);

// What the size of new pages depends on.
struct Scale {
  std::size_t request = 0;
  std::size_t heap = 0;  // The peak of allocated bytes.
  std::size_t room = 0;  // How much more the heap could hold.
};

std::size_t page_size_for(const Scale& scale, const MemoryTraits& traits);

// Cuts spans into pages of at most `page_size`, and stops once it has `bytes`.
std::vector<Span> cut_into_pages(const std::vector<Span>& spans, std::size_t bytes,
                                 std::size_t page_size);

}  // namespace snug
