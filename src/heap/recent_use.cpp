#include "heap/recent_use.hpp"

#include "placement/tuning.hpp"

namespace snug {
namespace {

constexpr std::size_t most_times_the_swing = 16;

std::size_t scaled(std::size_t bytes, std::size_t part, std::size_t whole) {
  if (part >= whole) return bytes;
  const double share = static_cast<double>(part) / static_cast<double>(whole);
  return static_cast<std::size_t>(static_cast<double>(bytes) * share);
}

}  // namespace

std::size_t RecentUse::needed_cache(Moment now, Moment period_start, std::size_t allocated,
                                    Holding holding) {
  std::erase_if(period_, [&](const Interval& each) { return each.end <= period_start; });
  period_.push_back({now, recent_, allocated});
  recent_ = {};
  Counter::Recent lately{.peak = allocated};
  std::size_t floor = allocated;  // What stayed allocated all along, as far as the looks have seen.
  for (const Interval& interval : period_) {
    lately.merge(interval.recent);
    floor = std::min(floor, interval.allocated);
  }
  follow(holding, floor, lately.peak);
  if (!lately.has_risen) return 0;
  const std::size_t above_floor =
      scaled(minus_or_zero(holding.bytes, floor), lately.peak - floor, cause_ - floor);
  // Cache that pending frees have made the zone take has no such peak.
  const std::size_t most = (most_times_the_swing * (lately.peak - floor)) + tuning::largest_page;
  return minus_or_zero(floor + std::min(above_floor, most), allocated);
}

void RecentUse::follow(Holding holding, std::size_t floor, std::size_t peak) {
  const Holding before = std::exchange(holding_, holding);
  cause_ = floor + scaled(minus_or_zero(cause_, floor), minus_or_zero(holding.bytes, floor),
                          minus_or_zero(before.bytes, floor));
  if (holding.growths != before.growths) cause_ = std::max(cause_, std::min(peak, holding.bytes));
}

}  // namespace snug
