#pragma once

#include "placement/paged/spots.hpp"
#include "placement/strategy.hpp"

namespace snug {

// Decides which pages an arena grows by.
class PageSizes {
 public:
  explicit PageSizes(const Shared& shared) : shared_(shared) {}

  // Pages for the first `bytes` that the spot lacks. If those are all, the pages may go up to
  // `spare` bytes further.
  std::vector<Span> plan(const Need& need, const Spot& spot, std::size_t bytes, std::size_t spare);
  // Whether the job has lately grown again and again with hardly a free between.
  [[nodiscard]] bool loading(std::size_t growths = tuning::growths_of_loading) const {
    return growths_in_a_row_ >= growths;
  }

 private:
  [[nodiscard]] std::size_t page_size(std::size_t peak, std::size_t most) const;

  const Shared& shared_;
  Tick grown_at_ = 0;
  std::size_t growths_in_a_row_ = 0;
};

}  // namespace snug
