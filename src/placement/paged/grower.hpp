#pragma once

#include "pages/page_store.hpp"
#include "placement/paged/best_fit.hpp"
#include "placement/paged/page_sizes.hpp"

namespace snug {

// Adds address ranges and pages to an arena.
class Grower {
 public:
  Grower(const Shared& shared, FreeSpace& space, BestFit& fit, PageStore& pages)
      : shared_(shared), space_(space), fit_(fit), pages_(pages), sizes_(shared) {}

  Spot spot_for(const Need& need, Effort effort);
  // Backs the first `bytes` that the spot lacks, and a little more if it may grow `ahead`. Returns
  // the free block that holds the last of the new pages, and all that the need may use around.
  Block* grow(const Need& need, const Spot& spot, std::size_t bytes, bool ahead);
  // The block ends where its pages do, and nothing is mapped on either side of them.
  Block* isolate(const Need& need);

  [[nodiscard]] const PageSizes& sizes() const { return sizes_; }

 private:
  void add_range(Zone zone, std::size_t bytes);
  Block* add_pages(std::span<const Span> spans, Zone zone);
  Address place_between_guards(const Need& need, std::size_t size);

  const Shared& shared_;
  FreeSpace& space_;
  BestFit& fit_;
  PageStore& pages_;
  PageSizes sizes_;
  PerZone<Address> last_spot_;
  PerZone<Address> next_guarded_;
};

}  // namespace snug
