#include "placement/paged/page_sizes.hpp"

namespace snug {
namespace {

// Cuts spans into pages of at most `page_size`, and stops once it has `bytes`.
std::vector<Span> cut_into_pages(const std::vector<Span>& spans, std::size_t bytes,
                                 std::size_t page_size) {
  std::vector<Span> pages;
  for (Span span : spans) {
    while (span.size > 0 && bytes > 0) {
      const std::size_t size = std::min({span.size, bytes, page_size});
      pages.push_back({span.address, size});
      span = {span.address + size, span.size - size};
      bytes -= size;
    }
  }
  return pages;
}

// Pages of one size can take each other's host memory.
std::vector<Span> plan_for_moves(const Spot& spot, std::size_t bytes, std::size_t spare,
                                 std::size_t size) {
  const std::size_t rounded = (bytes + size - 1) / size * size;
  if (spot.lacking.size() > 1 || rounded > bytes + spare || rounded > spot.gap.size) {
    return cut_into_pages(spot.lacking, bytes, size);
  }
  const Address start = std::min(spot.lacking.front().address, spot.gap.end() - rounded);
  return cut_into_pages({{start, rounded}}, rounded, size);
}

}  // namespace

std::vector<Span> PageSizes::plan(const Need& need, const Spot& spot, std::size_t bytes,
                                  std::size_t spare) {
  const std::size_t granularity = shared_.granularity();
  const std::size_t least =
      std::max(granularity, align_down(need.size / tuning::most_pages_per_block, granularity));
  if (need.zone == Zone::small || shared_.memory.traits().pages_are_cheap) {
    return cut_into_pages(spot.lacking, bytes, least);
  }
  if (shared_.usage.overflow_mode() == Overflow::Mode::moving) {
    return plan_for_moves(spot, bytes, spare, std::max(least, tuning::largest_page));
  }
  const Tick frees = shared_.order.now() - std::exchange(grown_at_, shared_.order.now());
  growths_in_a_row_ = frees <= tuning::frees_while_loading ? growths_in_a_row_ + 1 : 0;
  const std::size_t peak = shared_.budget.peak_with(need);
  const Tick lately = minus_or_zero(shared_.order.now(), tuning::frees_until_asked_again);
  const std::size_t capacity =
      std::min(shared_.budget.capacity(bytes) + shared_.usage.cached_elsewhere(lately),
               shared_.usage.limits().hard);
  const std::size_t room =
      minus_or_zero(capacity, shared_.usage.held() + shared_.usage.host_room() + bytes);
  // Medium blocks that are loaded together fill their pages, and any of them may outlive the rest.
  const bool finest = loading() && need.size < tuning::medium_size;
  const std::size_t for_room =
      std::max(room / tuning::pages_per_room, finest ? granularity : tuning::least_page_for_room);
  const std::size_t size = std::max(least, page_size(peak, for_room));
  if (bytes < spot.lacking_bytes || spot.lacking.size() > 1) {
    return cut_into_pages(spot.lacking, bytes, size);
  }
  if (loading() && need.size >= tuning::medium_size) {
    // Where room counts, the page that the block will share with the next is a small one.
    const bool shared =
        (spot.address + need.size) % granularity != 0 && for_room < tuning::largest_page;
    std::vector<Span> pages =
        cut_into_pages(spot.lacking, shared ? bytes - granularity : bytes, size);
    if (shared) pages.push_back({spot.lacking.front().end() - granularity, granularity});
    return pages;
  }
  // What is left over holds no block of `medium_size`, so such blocks share no page with the annex.
  const std::size_t share = loading() ? tuning::ahead_share_while_loading : tuning::ahead_share;
  const std::size_t step =
      std::min({size, tuning::medium_size, peak / share, bytes + spare, spot.gap.size});
  Span span = spot.lacking.front();
  span.size = std::max(bytes, align_down(step, granularity));
  span.address = std::min(span.address, spot.gap.end() - span.size);
  return cut_into_pages({span}, span.size, size);
}

std::size_t PageSizes::page_size(std::size_t peak, std::size_t most) const {
  const MemoryTraits& traits = shared_.memory.traits();
  const std::size_t least = traits.can_alias ? tuning::least_page : tuning::least_traded_page;
  std::size_t size = std::clamp(peak / tuning::pages_per_heap, least, tuning::largest_page);
  if (loading() && traits.can_alias) size = tuning::largest_page;
  return align_down(std::min(size, most), traits.granularity);
}

}  // namespace snug
