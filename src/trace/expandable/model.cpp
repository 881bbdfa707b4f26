#include "trace/expandable/model.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace snug::expandable {
namespace {

constexpr std::size_t rounding = 512;
constexpr std::size_t largest_small = mib;
// A page is made and mapped, or unmapped and released.
constexpr std::size_t calls_per_page = 2;

}  // namespace

void Model::play_next() {
  const TraceEvent& event = trace_.events[played_];
  if (event.adds_buffer()) {
    buffers_[event.slot] = allocate(event);
  } else if (event.action == Action::free) {
    free(buffers_[event.slot]);
  } else if (event.action == Action::trim && figures_.held - figures_.allocated > event.size) {
    empty_cache();
  } else if (event.action == Action::release_pool) {
    is_kept_[trace_.sites[event.site].pool] = false;
  }
  ++played_;
}

void Model::play_until(std::size_t count, std::string_view task, const Progress& progress) {
  for (; played_ < count; play_next()) notify(progress, task, played_, count);
}

Model::Buffer Model::allocate(const TraceEvent& event) {
  if (event.size == 0) return {};
  if (event.size > capacity_) refuse(event.size);
  const std::size_t size = align_up(event.size, rounding);
  const Owner owner{trace_.sites[event.site].pool, event.stream, size <= largest_small};
  is_kept_[owner.pool] = trace_.pools[owner.pool].keeps_pages;
  Segment& segment = segments_.try_emplace(owner, page_size_for(owner.is_small)).first->second;
  std::optional<Address> start = segment.find_cached(size);
  if (!start) start = grow(segment, size);
  if (!start) {
    empty_cache();
    start = grow(segment, size);
  }
  if (!start) refuse(event.size);
  segment.take(*start, size);
  figures_.allocated += size;
  figures_.live += event.size;
  figures_.peak_live = std::max(figures_.peak_live, figures_.live);
  return {&segment, *start, event.size};
}

std::optional<Address> Model::grow(Segment& segment, std::size_t size) {
  const std::optional<Segment::Growth> growth = segment.find_growth(size);
  if (!growth || growth->bytes > capacity_ - figures_.held) return {};
  segment.grow(growth->start, size);
  figures_.held += growth->bytes;
  figures_.peak_held = std::max(figures_.peak_held, figures_.held);
  // One more gives access to them all.
  figures_.driver_calls += 1 + (growth->bytes / segment.page_size() * calls_per_page);
  return growth->start;
}

void Model::free(const Buffer& buffer) {
  if (buffer.segment == nullptr) return;
  buffer.segment->give(buffer.start);
  figures_.allocated -= align_up(buffer.requested, rounding);
  figures_.live -= buffer.requested;
}

void Model::empty_cache() {
  for (auto& [owner, segment] : segments_) {
    if (is_kept_[owner.pool]) continue;
    const std::size_t released = segment.release();
    figures_.held -= released;
    figures_.driver_calls += released / segment.page_size() * calls_per_page;
  }
}

std::size_t Model::cached_in_pools() const {
  std::size_t bytes = 0;
  for (const auto& [owner, segment] : segments_) bytes += owner.pool != 0 ? segment.cached() : 0;
  return bytes;
}

void Model::refuse(std::size_t size) const {
  fail(Cause::out_of_memory,
       "out of memory with expandable segments: requested {}; live {}, held {}, capacity {}",
       format_size(size), format_size(figures_.live), format_size(figures_.held),
       format_size(capacity_));
}

}  // namespace snug::expandable
