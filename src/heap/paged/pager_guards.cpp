// The part of Pager that gives a block pages of its own, between unmapped guards.
#include <algorithm>

#include "heap/paged/pager.hpp"

namespace snug {

Block* Pager::isolate(const Need& need) {
  pages_.sweep();
  const std::size_t size = align_up(need.size, granularity());
  if (held() + size > account_.limits().hard) return nullptr;
  const Span page{place_between_guards(need, size), size};
  Block* fresh = add_pages({&page, 1}, need.zone);
  next_guarded_[need.zone] = page.end();
  const Address address = align_down(page.end() - need.size, need.alignment);
  return space_.cut(fresh, address, page.end() - address);
}

// Each place lies above the last, so that a stale pointer faults for as long as possible.
Address Pager::place_between_guards(const Need& need, std::size_t size) {
  const std::size_t guard = std::max(granularity(), 64 * kib);
  const std::size_t alignment = std::max(need.alignment, granularity());
  for (;; add_range(need.zone, alignment + size + (2 * guard))) {
    const auto& gaps = space_.gaps(need.zone);
    for (const Address from : {next_guarded_[need.zone], Address{0}}) {
      auto it = gaps.upper_bound(from);
      if (it != gaps.begin()) --it;
      for (; it != gaps.end(); ++it) {
        const Address begin = align_up(std::max(it->first, from) + guard, alignment);
        if (begin + size + guard <= it->second->end()) return begin;
      }
    }
  }
}

}  // namespace snug
