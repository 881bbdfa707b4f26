#pragma once

#include <algorithm>
#include <vector>

#include "base/span.hpp"

namespace snug {

// The addresses of spans that may overlap each other.
class SpanSet {
 public:
  SpanSet() = default;
  explicit SpanSet(std::vector<Span> spans) : spans_(std::move(spans)) {
    std::ranges::sort(spans_, {}, &Span::address);
    Address end = 0;
    for (Span& span : spans_) {
      end = std::max(end, span.end());
      span.size = end - span.address;
    }
  }

  [[nodiscard]] bool empty() const { return spans_.empty(); }
  [[nodiscard]] bool overlaps(Span span) const {
    const auto first = std::ranges::upper_bound(spans_, span.address, {}, &Span::end);
    return first != spans_.end() && first->address < span.end();
  }

 private:
  std::vector<Span> spans_;  // Neither their starts nor their ends ever fall.
};

}  // namespace snug
