#include "trace/expandable/segment.hpp"

namespace snug::expandable {

Segment::Segment(std::size_t page_size) : page_size_(page_size) {
  add({0, (unlimited / 2 / page_size) * page_size}, State::unmapped);
}

// A block that could grow counts as that large, so it is passed over for one that cannot.
std::optional<Address> Segment::find_cached(std::size_t size) const {
  auto best = free_.lower_bound({size, 0});
  if (best == free_.end()) return {};
  for (auto next = std::next(best);
       next != free_.end() && reach_of(next->second) < reach_of(best->second); ++next) {
    best = next;
  }
  return best->second;
}

std::size_t Segment::reach_of(Address start) const {
  const auto piece = pieces_.find(start);
  const auto next = std::next(piece);
  const bool can_grow = next != pieces_.end() && next->second.state == State::unmapped;
  return piece->second.size + (can_grow ? next->second.size : 0);
}

std::optional<Segment::Growth> Segment::find_growth(std::size_t size) const {
  for (const Address gap : unmapped_) {
    auto piece = pieces_.find(gap);
    if (piece != pieces_.begin() && std::prev(piece)->second.state == State::free) --piece;
    Growth growth{piece->first};
    for (; piece != pieces_.end() && piece->second.state != State::used; ++piece) {
      const std::size_t lack = size - (piece->first - growth.start);
      if (piece->second.state == State::unmapped)
        growth.bytes += pages_for(std::min(lack, piece->second.size));
      if (piece->second.size >= lack) return growth;
    }
  }
  return {};
}

void Segment::grow(Address start, std::size_t size) {
  const Address end = start + size;
  for (auto gap = unmapped_.lower_bound(start); gap != unmapped_.end() && *gap < end;
       gap = unmapped_.lower_bound(start)) {
    change({*gap, pages_for(std::min(end - *gap, pieces_.at(*gap).size))}, State::free);
  }
}

void Segment::take(Address start, std::size_t size) {
  change({start, size}, State::used);
}

void Segment::give(Address start) {
  change({start, pieces_.at(start).size}, State::free);
}

std::size_t Segment::release() {
  const std::size_t before = cached_;
  const std::vector blocks(free_.lower_bound({page_size_, 0}), free_.end());
  for (const auto& [size, start] : blocks) {
    const Address from = pages_for(start);
    const Address to = (start + size) / page_size_ * page_size_;
    if (from < to) change({from, to - from}, State::unmapped);
  }
  return before - cached_;
}

void Segment::change(Span span, State state) {
  const auto piece = std::prev(pieces_.upper_bound(span.address));
  const State old = piece->second.state;
  const Span whole = remove(piece);
  add({whole.address, span.address - whole.address}, old);
  add({span.end(), whole.end() - span.end()}, old);
  if (state != State::used) {
    const auto next = pieces_.find(span.end());
    if (next != pieces_.end() && next->second.state == state) span.size += remove(next).size;
    const auto above = pieces_.lower_bound(span.address);
    if (above != pieces_.begin() && std::prev(above)->second.state == state)
      span = hull_of(remove(std::prev(above)), span);
  }
  add(span, state);
}

void Segment::add(Span span, State state) {
  if (span.size == 0) return;
  pieces_.emplace(span.address, Piece{span.size, state});
  if (state == State::unmapped) unmapped_.insert(span.address);
  if (state != State::free) return;
  free_.emplace(span.size, span.address);
  cached_ += span.size;
}

Span Segment::remove(Pieces::const_iterator piece) {
  const Span span{piece->first, piece->second.size};
  if (piece->second.state == State::unmapped) unmapped_.erase(span.address);
  if (piece->second.state == State::free) {
    free_.erase({span.size, span.address});
    cached_ -= span.size;
  }
  pieces_.erase(piece);
  return span;
}

}  // namespace snug::expandable
