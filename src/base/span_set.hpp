#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "base/span.hpp"

namespace snug {

// The addresses of spans that may overlap each other.
class SpanSet {
 public:
  explicit SpanSet(std::span<const Span> spans) : spans_(spans.begin(), spans.end()) {
    std::ranges::sort(spans_, {}, &Span::address);
    Address end = 0;
    for (Span& span : spans_) {
      end = std::max(end, span.end());
      span.size = end - span.address;
    }
  }

  [[nodiscard]] bool overlaps(Span span) const {
    const auto first = std::ranges::upper_bound(spans_, span.address, {}, &Span::end);
    return first != spans_.end() && first->address < span.end();
  }

 private:
  std::vector<Span> spans_;  // Neither their starts nor their ends ever fall.
};

}  // namespace snug
