#include "model/ledger.hpp"

#include <algorithm>

#include "heap/walks.hpp"
#include "model/require.hpp"

namespace snug::model {

Buffer* Ledger::find(Address address) {
  for (Buffer& buffer : buffers_) {
    if (buffer.address == address) return &buffer;
  }
  return nullptr;
}

Region Ledger::region(Span span) {
  return {span, machine_.device(0).memory().resolve(span.address, span.size)};
}

Buffer& Ledger::add(Buffer buffer) {
  enter(buffer);
  Totals& totals = totals_[{buffer.device, buffer.kind}];
  totals.peak = std::max(totals.peak, totals.all());
  totals.added += buffer.size;
  ++totals.allocations;
  return buffers_.emplace_back(std::move(buffer));
}

void Ledger::remove(Address address) {
  std::swap(*find(address), buffers_.back());
  const Buffer& buffer = buffers_.back();
  if (!buffer.asleep) leave(buffer);
  ++totals_.at({buffer.device, buffer.kind}).frees;
  buffers_.pop_back();
}

void Ledger::enter(Buffer& buffer) {
  buffer.extents = region(buffer).extents;
  for (const sim::Extent& extent : buffer.extents) {
    const auto above = bytes_.lower_bound({extent.page, extent.end});
    if (above != bytes_.begin()) {
      const auto& [start, end] = *std::prev(above);
      require(start.first != extent.page || end <= extent.begin, "live buffers overlap");
    }
    bytes_.emplace_hint(above, std::pair(extent.page, extent.begin), extent.end);
  }
  Totals& totals = totals_[{buffer.device, buffer.kind}];
  totals.live[zone_of(buffer.size)] += buffer.size;
  ++totals.count;
}

void Ledger::leave(const Buffer& buffer) {
  for (const sim::Extent& extent : buffer.extents) bytes_.erase({extent.page, extent.begin});
  Totals& totals = totals_.at({buffer.device, buffer.kind});
  totals.live[zone_of(buffer.size)] -= buffer.size;
  --totals.count;
}

void Ledger::stamp(Buffer& buffer, std::byte value) {
  machine_.byte_at(buffer.address) = machine_.byte_at(buffer.end() - 1) = value;
  buffer.stamp = value;
}

void Ledger::forget_sleepers_contents() {
  for (Buffer& buffer : buffers_) {
    if (buffer.may_sleep && !buffer.asleep) buffer.stamp.reset();
  }
}

void Ledger::sleep() {
  for (Buffer& buffer : buffers_) {
    if (buffer.may_sleep && !std::exchange(buffer.asleep, true)) leave(buffer);
  }
}

void Ledger::wake() {
  for (Buffer& buffer : buffers_) {
    if (!std::exchange(buffer.asleep, false)) continue;
    enter(buffer);
    check_contents(buffer);
  }
}

void Ledger::find_new_pages() {
  const auto moves = [](const Buffer& buffer) { return buffer.may_sleep && !buffer.asleep; };
  for (const Buffer& buffer : buffers_) {
    if (moves(buffer)) leave(buffer);
  }
  for (Buffer& buffer : buffers_) {
    if (moves(buffer)) enter(buffer);
  }
}

void Ledger::reset_history() {
  for (auto& [heap, totals] : totals_) totals = {totals.live, totals.count, totals.all()};
  history_ = true;
}

void Ledger::check_contents(const Buffer& buffer) {
  require(region(buffer).extents == buffer.extents, "a live buffer's memory changed");
  if (!buffer.stamp) return;
  require(machine_.byte_at(buffer.address) == buffer.stamp &&
              machine_.byte_at(buffer.end() - 1) == buffer.stamp,
          "a live buffer's contents changed");
}

void Ledger::check(std::size_t saved) {
  const std::vector<std::string> violations = machine_.violations();
  if (!violations.empty()) throw std::logic_error(violations.front());
  for (const Buffer& buffer : buffers_) {
    if (!buffer.asleep) check_contents(buffer);
  }
  std::size_t others = 0;
  for (LockedHeap* heap : handles_.runtime.heaps.started()) {
    others += check_heap(*heap, heap->kind() != Kind::pinned || (saved == 0 && history_));
  }
  require(others == saved, "live bytes differ");
}

std::size_t Ledger::check_heap(LockedHeap& heap, bool exact) {
  verify(*HeapLock(heap));
  snug_stats stats{.struct_size = sizeof(stats)};
  require_ok(snug_get_stats(&handles_.handle(heap.kind()), heap.index(), &stats));
  const sim::Outstanding taken = machine_.device(heap.index()).memory(heap.kind()).outstanding();
  require(stats.all.held.current == taken.page_bytes, "held bytes differ");
  require(stats.all_tally.pieces.current == taken.pages, "counts of pages differ");
  require(stats.all.allocated.current + stats.pending_bytes + stats.cached_bytes ==
                  stats.all.held.current &&
              stats.all.active.current <= stats.all.held.current,
          "more is active than held");

  const Totals& own = totals_[{heap.index(), heap.kind()}];
  if (!exact) return stats.all.live.current - own.all();
  require(stats.small.live.current == own.live[Zone::small] &&
              stats.large.live.current == own.live[Zone::large],
          "live bytes differ");
  require(stats.all_tally.buffers.current == own.count, "counts of buffers differ");
  if (history_) {
    require(stats.all.live.peak == own.peak, "peaks differ");
    require(stats.all.live.added == own.added && stats.allocations == own.allocations &&
                stats.frees == own.frees,
            "totals differ");
  }
  return 0;
}

}  // namespace snug::model
