#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <vector>

#include "base/span.hpp"
#include "heap/counted_memory.hpp"

namespace snug {

struct Page : Span {
  PageHandle handle{};
  Zone zone = Zone::large;
};

// The pages of one device, each at its home address. Keeps the books exact whichever driver call
// fails. It does not check that memory is idle.
class PageTable {
 public:
  PageTable(CountedMemory memory, ZonedCounter& held) : memory_(memory), held_(held) {}

  // Makes and maps a page for each span, or for none.
  void add(std::span<const Span> spans, Zone zone);
  // Takes a page out of the table, for `sweep` to release. No alias may map it.
  void discard(const Page& page);
  // So that this many discards cannot fail. `add` does the same for its pages.
  void reserve_discards(std::size_t count) { loose_.reserve(loose_.size() + count); }
  // Releases the discarded pages. Those it cannot release stay held, for the next try.
  void sweep();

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

  [[nodiscard]] const std::map<Address, Page>& pages() const { return pages_; }
  [[nodiscard]] std::size_t discarded_bytes() const;

 private:
  struct Loose {
    Page page;
    bool mapped = false;
  };

  CountedMemory memory_;
  ZonedCounter& held_;
  std::map<Address, Page> pages_;
  std::vector<Loose> loose_;  // On their way in or out.
};

}  // namespace snug
