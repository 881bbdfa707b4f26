#pragma once

#include <iterator>
#include <map>

#include "core/events.hpp"

namespace snug {

// A heap as a viewer would draw it from events alone.
class Picture {
 public:
  void apply(const HeapEvent& event) {
    if (event.change > Change::segment_removed) return;
    const Span span = event.span;
    if (event.change == Change::mapped || event.change == Change::segment_added) {
      add(span);
    } else if (event.change == Change::unmapped || event.change == Change::segment_removed) {
      remove(span);
    } else {
      expect(run_around(span) != held_.end());
      expect(buffers_.contains(span.address) == (event.change != Change::allocated));
      buffers_[span.address] = event.change;
      if (event.change == Change::cached) buffers_.erase(span.address);
    }
  }

  // Whether each buffer lay in held memory, and nothing came or went twice.
  [[nodiscard]] bool consistent() const { return consistent_; }

  [[nodiscard]] std::size_t held_bytes() const {
    std::size_t bytes = 0;
    for (const auto& [begin, end] : held_) bytes += end - begin;
    return bytes;
  }

  bool operator==(const Picture&) const = default;

 private:
  using Runs = std::map<Address, Address>;

  void expect(bool holds) { consistent_ = consistent_ && holds; }

  Runs::iterator run_around(Span span) {
    const auto above = held_.upper_bound(span.address);
    return above != held_.begin() && std::prev(above)->second >= span.end() ? std::prev(above)
                                                                            : held_.end();
  }

  void add(Span span) {
    const auto above = held_.lower_bound(span.end());
    const auto below = above == held_.begin() ? held_.end() : std::prev(above);
    expect(below == held_.end() || below->second <= span.address);
    const bool joins = below != held_.end() && below->second == span.address;
    Address& end = held_[joins ? below->first : span.address] = span.end();
    if (const auto next = held_.extract(span.end())) end = next.mapped();
  }

  void remove(Span span) {
    const auto run = run_around(span);
    expect(run != held_.end());
    if (run == held_.end()) return;
    if (run->second > span.end()) held_[span.end()] = run->second;
    run->second = span.address;
    if (run->first == span.address) held_.erase(run);
  }

  Runs held_;
  std::map<Address, Change> buffers_;
  bool consistent_ = true;
};

}  // namespace snug
