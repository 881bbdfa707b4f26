#include "placement/paged/holes.hpp"

namespace snug {
namespace {

// Keeps the head of the first hole. An alias must not show that page twice, or two of its addresses
// could be lent as different memory: the page cannot also be the tail of another hole.
void start_with_first(std::vector<Parts>& parts, const PageStore& pages) {
  if (parts.front().head == 0) return;
  const Address shared = pages.at(parts.front().whole.address - 1).address;
  for (Parts& each : parts) {
    if (each.whole.end() == shared && !planted("alias_shows_a_page_twice")) each.tail = 0;
  }
}

std::vector<Span> join(const std::vector<Parts>& parts, std::size_t size) {
  const Parts& first = parts.front();
  std::vector<Span> spans{{first.whole.address - first.head, first.head + first.whole.size}};
  if (parts.size() == 1) spans.front().size += first.tail;
  std::size_t total = spans.front().size;
  for (std::size_t i = 1; i < parts.size() && total < size; ++i) {
    Span span = parts[i].whole;
    const std::size_t with_tail = span.size + parts[i].tail;
    if (total + with_tail >= size || i + 1 == parts.size()) {
      span.size = std::min(with_tail, size - total);
    }
    spans.push_back(span);
    total += span.size;
  }
  return spans;
}

}  // namespace

std::optional<Parts> parts_of(Span hole, const PageStore& pages) {
  const Page& first = pages.at(hole.address);
  const Page& last = pages.at(hole.end() - 1);
  const Address begin = first.address == hole.address ? hole.address : first.end();
  const Address end = last.end() == hole.end() ? hole.end() : last.address;
  if (begin > end) return {};  // In the middle of one page, where nothing can be joined to it.
  return Parts{{begin, end - begin}, begin - hole.address, hole.end() - end};
}

void Holes::gather(const FreeSpace& space, TimelineId own, bool idle_too, std::size_t least,
                   std::size_t enough) {
  holes_.clear();
  for (const TimelineId owner : {idle_timeline, own}) {
    if (owner != own && !idle_too) continue;
    for (const Zone zone : zones) {
      std::size_t count = 0;
      std::size_t bytes = 0;
      space.index(owner, zone).for_each_downwards(least, [&](Block* block) {
        holes_.push_back({{block->address, block->size}, block});
        bytes += block->size;
        return ++count < tuning::blocks_looked_at || bytes < enough;
      });
    }
    if (own == idle_timeline) break;
  }
  std::ranges::sort(holes_, {}, &Hole::address);
}

std::vector<Span> Holes::pick(const PageStore& pages, std::size_t size) const {
  std::vector<Parts> parts;
  for (const Hole& hole : holes_) {
    if (const auto found = parts_of(hole, pages)) parts.push_back(*found);
  }
  if (parts.empty()) return {};

  // Largest first: an alias of few parts is the likeliest to be free again as a whole.
  std::ranges::sort(parts, [](const Parts& a, const Parts& b) {
    return a.whole.size != b.whole.size ? a.whole.size > b.whole.size
                                        : a.whole.address < b.whole.address;
  });
  std::vector<Parts> order = parts;
  start_with_first(order, pages);
  if (std::vector<Span> spans = join(order, size); total_size(spans) >= size) return spans;

  // Every whole page is needed. Give the two ends to the holes that make the most of them.
  const auto head = std::ranges::max_element(parts, {}, &Parts::head);
  std::rotate(parts.begin(), head, head + 1);
  start_with_first(parts, pages);
  const auto tail = std::ranges::max_element(parts.begin() + 1, parts.end(), {}, &Parts::tail);
  if (tail != parts.end()) std::rotate(tail, tail + 1, parts.end());
  return join(parts, size);
}

}  // namespace snug
