#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <vector>

#include "base/span.hpp"
#include "heap/account.hpp"
#include "heap/counted_memory.hpp"

namespace snug {

struct Page : Span {
  PageHandle handle{};
  Zone zone = Zone::large;
  // A page of a sleeping arena is only a place.
  bool held = true;
  bool mapped = true;
};

// The pages of one device, each at its home address. Keeps the books exact whichever driver call
// fails. It does not check that memory is idle.
class PageTable {
 public:
  PageTable(CountedMemory memory, Account& account) : memory_(memory), account_(account) {}

  // Makes and maps a page for each span, or for none.
  void add(std::span<const Span> spans, Zone zone);
  // Takes a page out of the table, for `sweep` to release. No alias may map it.
  void discard(const Page& page);
  // So that this many discards cannot fail. `add` does the same for its pages.
  void reserve_discards(std::size_t count) { loose_.reserve(loose_.size() + count); }
  // Releases the discarded pages. Those it cannot release stay held, for the next try.
  void sweep();

  // Gives back the page at an address but keeps its place, and puts a new one there. No alias may
  // map it. After a failure, either may be called again.
  void vacate(Address address) { give_back(pages_.at(address)); }
  void refill(Address address);
  // Makes one place of two vacant ones that touch.
  void join(Address lower, Address upper) {
    pages_.at(lower).size += pages_.extract(upper).mapped().size;
  }

  // The page that holds an address, which must be backed.
  [[nodiscard]] const Page& at(Address address) const {
    return std::prev(pages_.upper_bound(address))->second;
  }

  // Visits the pages that overlap a backed span, in order.
  template <typename Visit>
  void for_each(Span span, const Visit& visit) const {
    if (span.size == 0) return;
    auto it = std::prev(pages_.upper_bound(span.address));
    for (; it != pages_.end() && it->first < span.end(); ++it) visit(it->second);
  }

  [[nodiscard]] std::size_t count_under(const std::vector<Span>& spans) const {
    std::size_t count = 0;
    for (const Span& span : spans) for_each(span, [&](const Page& /*page*/) { ++count; });
    return count;
  }

  [[nodiscard]] const std::map<Address, Page>& pages() const { return pages_; }
  [[nodiscard]] const std::vector<Page>& discarded() const { return loose_; }

 private:
  void give_back(Page& page);

  CountedMemory memory_;
  Account& account_;
  std::map<Address, Page> pages_;
  std::vector<Page> loose_;  // On their way in or out.
};

}  // namespace snug
