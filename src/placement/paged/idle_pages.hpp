#pragma once

#include "pages/page_store.hpp"
#include "placement/paged/free_space.hpp"

namespace snug {

// Finds the pages that lie wholly in idle blocks. It looks at a block once, and not again until the
// block changes, so holes that hold no whole page cost nothing however many there are.
class IdlePages {
 public:
  struct Found {
    std::vector<Span> pages;
    std::vector<Block*> holes;  // One for each page.
  };

  IdlePages(const FreeSpace& space, const PageStore& pages, std::size_t granularity)
      : space_(space), pages_(pages), granularity_(granularity) {}

  // Pages outside `keep` that add up to `wanted`, or all that there are. They come from the top
  // down: that keeps the rest in one piece, and each page's hole valid while they are taken out.
  Found find(Span keep, std::size_t wanted);

 private:
  void look_at_new_holes();

  const FreeSpace& space_;
  const PageStore& pages_;
  const std::size_t granularity_;
  std::map<Address, Block*, std::greater<>> holes_;  // With whole pages, unless they have changed.
  std::size_t prune_at_ = 0;
};

}  // namespace snug
