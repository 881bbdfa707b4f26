#pragma once

#include <cstddef>
#include <vector>

#include "heap/paged/growth.hpp"
#include "heap/strategy.hpp"

namespace snug {

// Decides which pages an arena grows by.
class PageSizes {
 public:
  explicit PageSizes(const Shared& shared)
      : memory_(shared.memory), order_(shared.order), account_(shared.account) {}

  // The most that the arena could hold, by the hard limit and by what the driver last said. It is
  // asked again once `growth` would change the heap by an eighth.
  std::size_t capacity(std::size_t growth);
  // The same, by what the driver says now.
  std::size_t ask_capacity(std::size_t growth = 0);

  // Pages for the first `bytes` that the spot lacks. If those are all, the pages may go up to
  // `spare` bytes further. `peak` is that of allocated bytes.
  std::vector<Span> plan(const Need& need, const Spot& spot, std::size_t bytes, std::size_t spare,
                         std::size_t peak);
  // Whether the job has lately grown again and again with hardly a free between.
  [[nodiscard]] bool loading(std::size_t growths = tuning::growths_of_loading) const {
    return growths_in_a_row_ >= growths;
  }

 private:
  // The arena when the driver was last asked.
  struct Asked {
    std::size_t held = 0;
    std::size_t size = 0;  // With the growth in question.
    Tick at = 0;
  };

  std::size_t page_for_room(std::size_t growth);
  [[nodiscard]] std::size_t page_size(const Need& need, std::size_t peak, std::size_t most) const;

  CountedMemory memory_;
  const StreamOrder& order_;
  const Account& account_;
  std::size_t capacity_ = 0;  // Held and free on the device.
  Asked asked_;
  Tick grown_at_ = 0;
  std::size_t growths_in_a_row_ = 0;
};

}  // namespace snug
