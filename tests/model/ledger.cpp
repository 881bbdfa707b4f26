#include "model/ledger.hpp"

#include <algorithm>

#include "heap/walks.hpp"
#include "model/require.hpp"

namespace snug::model {
namespace {

template <typename Visit>
void for_each_stamp(const Buffer& buffer, const Visit& visit) {
  const std::size_t step = std::max(2 * mib, buffer.size / 8);
  for (Address at = buffer.address; at < buffer.end(); at += step) visit(at);
  visit(buffer.end() - 1);
}

}  // namespace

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
  for_each_stamp(buffer, [&](Address at) { machine_.byte_at(at) = value; });
  buffer.stamp = value;
}

void Ledger::forget_sleepers_contents() {
  for (Buffer& buffer : buffers_) {
    if (buffer.may_sleep && !buffer.asleep) buffer.stamp.reset();
  }
}

void Ledger::sleep() {
  for (Buffer& buffer : buffers_) {
    if (!buffer.may_sleep || std::exchange(buffer.asleep, true)) continue;
    buffer.exposed = false;
    leave(buffer);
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

void Ledger::follow_moves(const std::function<bool(const Buffer&, const sim::Extent&)>& is_fixed) {
  for (const Buffer& buffer : buffers_) {
    if (!buffer.asleep) leave(buffer);
  }
  for (Buffer& buffer : buffers_) {
    if (buffer.asleep) continue;
    const std::vector<sim::Extent> before = buffer.extents;
    enter(buffer);
    for (const sim::Extent& extent : before) {
      require(!is_fixed(buffer, extent) || std::ranges::count(buffer.extents, extent) == 1,
              "a page has moved that others can reach");
    }
    check_contents(buffer);
  }
}

std::size_t Ledger::host_bytes(const Buffer& buffer) {
  return machine_.device(buffer.device).host_bytes(buffer.address, buffer.size);
}

void Ledger::reset_history() {
  for (auto& [heap, totals] : totals_) totals = {totals.live, totals.count, totals.all()};
  history_ = true;
}

void Ledger::check_contents(const Buffer& buffer) {
  require(region(buffer).extents == buffer.extents, "a live buffer's memory changed");
  require(!buffer.stays_on_device || host_bytes(buffer) == 0, "a buffer has left the device");
  if (!buffer.stamp) return;
  for_each_stamp(buffer, [&](Address at) {
    require(machine_.byte_at(at) == buffer.stamp, "a live buffer's contents changed");
  });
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
  const std::size_t backed = stats.all.held.current + stats.spilled.current;
  require(stats.all.allocated.current + stats.pending_bytes + stats.cached_bytes == backed &&
              stats.all.active.current <= backed,
          "more is active than held");
  std::size_t on_host = 0;
  for (const Buffer& buffer : buffers_) {
    if (buffer.device == heap.index() && buffer.kind == heap.kind() && !buffer.asleep)
      on_host += host_bytes(buffer);
  }
  // The driver's figure has the spares too.
  require(on_host <= stats.spilled.current && stats.spilled.current <= taken.host_page_bytes,
          "spilled bytes differ");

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
