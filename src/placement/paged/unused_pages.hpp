#pragma once

#include "pages/page_store.hpp"
#include "placement/paged/free_space.hpp"
#include "placement/strategy.hpp"

namespace snug {

// Chooses the pages that have gone unused for a period. The fast path leaves no trace on a page, so
// these are the ones that were free at every look, apart from as many as the period's requests may
// have used between looks.
class UnusedPages {
 public:
  UnusedPages(const Shared& shared, FreeSpace& space, const PageStore& pages)
      : shared_(shared), space_(space), pages_(pages) {}

  // False if there are none. It changes no block, and calls no driver.
  bool choose(const Look& look);
  [[nodiscard]] bool is_chosen(const Page& page) const { return chosen_.contains(page.address); }

  // A free block takes the mark of each free that merges with it, so on a stream that is always
  // busy it may never become idle. This moves the chosen pages of such blocks out of the stream's
  // reach, under a mark for all the device's work so far. No block may have changed since `choose`.
  void set_aside(const Look& look);

 private:
  // Free blocks side by side, of any timelines.
  struct Run : Span {
    Block* first = nullptr;
  };

  static SpanSet used_parts_of(const Run& run, std::size_t most, Tick last_tick, bool both_ends);
  [[nodiscard]] std::vector<Run> runs_in(Zone zone) const;
  [[nodiscard]] bool keeps_getting_marks(const Block& block, const Look& look) const;

  const Shared& shared_;
  FreeSpace& space_;
  const PageStore& pages_;
  std::map<Address, Moment> free_since_;
  PerZone<std::size_t> descents_;                     // As of the last choice.
  std::map<Address, Block*, std::greater<>> chosen_;  // Each with the first block of its run.
};

}  // namespace snug
