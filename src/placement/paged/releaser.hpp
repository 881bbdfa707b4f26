#pragma once

#include "placement/paged/aliases.hpp"
#include "placement/paged/allowance.hpp"
#include "placement/paged/idle_pages.hpp"
#include "placement/paged/spots.hpp"

namespace snug {

// Gives an arena's idle pages and addresses back to the driver.
class Releaser {
 public:
  Releaser(const Shared& shared, FreeSpace& space, PageStore& pages, Aliases& aliases,
           Allowance& allowance)
      : shared_(shared), space_(space), pages_(pages), aliases_(aliases), allowance_(allowance) {}

  // Releases idle pages by as much as growing at the spot would exceed the budget, but none if that
  // would not bring it within the hard bound.
  bool trade(const Spot& spot, const Need& need, const Bounds& bounds, Effort effort);
  // Whether idle pages would be traded for the need, if there were any.
  bool would_trade(const Need& need);

  // For an arena that is asleep, where no queued work can be using a free block, whatever its mark.
  void release_unused_in_sleep();
  void release_idle_if(const std::function<bool(const Page&)>& chosen);
  void release_spilled() {
    release_idle_if([](const Page& page) { return page.location == Location::host; });
  }
  // After a release that was not for the sake of a request.
  void start_afresh();
  // As in Strategy.
  void release(std::size_t keep, Release how);
  void set_aside(std::size_t wanted);
  void release_sparing(std::size_t wanted, const SpanSet& spared);
  void release_addresses();
  void release_everything();

 private:
  bool must_trade(std::size_t growth);
  [[nodiscard]] std::vector<std::pair<Block*, Span>> upper_pages(std::size_t wanted) const;
  IdlePages::Found find_idle(Span keep, std::size_t wanted);
  void release_pages(const IdlePages::Found& idle);

  const Shared& shared_;
  FreeSpace& space_;
  PageStore& pages_;
  Aliases& aliases_;
  Allowance& allowance_;
  IdlePages idle_{space_, pages_, shared_.granularity()};
};

}  // namespace snug
