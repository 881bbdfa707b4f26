#pragma once

#include "pages/page_store.hpp"
#include "placement/paged/free_space.hpp"

namespace snug {

// A hole as whole pages, with the parts of pages before and after them.
struct Parts {
  Span whole;
  std::size_t head = 0;
  std::size_t tail = 0;
};

std::optional<Parts> parts_of(Span hole, const PageStore& pages);

// The free blocks that one stream could borrow from, by address. Valid until the heap next changes.
class Holes {
 public:
  // Of each owner and zone, takes a few dozen of the largest blocks that are `least` bytes or more,
  // and further ones until they add up to `enough`.
  void gather(const FreeSpace& space, TimelineId own, bool idle_too, std::size_t least,
              std::size_t enough);
  [[nodiscard]] std::size_t count() const { return holes_.size(); }

  // Visits the parts of `span` that are free, in order.
  template <typename Visit>
  void for_each_within(Span span, const Visit& visit) const {
    auto it = std::ranges::upper_bound(holes_, span.address, {}, &Hole::end);
    for (; it != holes_.end() && it->address < span.end(); ++it) {
      const Address begin = std::max(it->address, span.address);
      visit(it->block, Span{begin, std::min(it->end(), span.end()) - begin});
    }
  }

  // Picks spans that add up to `size` when their pages are mapped side by side. Only the first may
  // start inside a page, and only the last may end inside one. If there is too little, returns as
  // much as there is.
  [[nodiscard]] std::vector<Span> pick(const PageStore& pages, std::size_t size) const;

 private:
  struct Hole : Span {
    Block* block = nullptr;
  };

  std::vector<Hole> holes_;
};

}  // namespace snug
