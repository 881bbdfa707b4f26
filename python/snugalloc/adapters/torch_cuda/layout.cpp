#include "layout.hpp"

#include <algorithm>

namespace snug::torch_cuda {
namespace {

size_t start_of(const snug_event& event) {
  return reinterpret_cast<size_t>(event.address);
}

}  // namespace

Layout::Layout(c10::DeviceIndex device) : device_(device) {
  struct Listing {
    std::vector<snug_event> events;
    bool whole = true;
  } listing;
  const auto list = [](void* context, const snug_event* event) noexcept {
    auto& own = *static_cast<Listing*>(context);
    try {
      own.events.push_back(*event);
    } catch (const std::bad_alloc&) {
      own.whole = false;
    }
  };
  check(snug_describe(device_heap(), device, list, &listing));
  if (!listing.whole) throw std::bad_alloc();
  for (const snug_event& event : listing.events) {
    if (event.requested > 0) {
      buffers_[event.address] = event;
    } else {
      held_.push_back(event);
    }
  }
}

std::map<void*, snug_event> Layout::live_buffers(snug_pool pool) const {
  std::map<void*, snug_event> live;
  for (const auto& [address, event] : buffers_) {
    if (event.pool == pool && event.type == SNUG_EVENT_ALLOCATED) live.emplace(address, event);
  }
  return live;
}

std::set<snug_pool> Layout::pools() const {
  std::set<snug_pool> found;
  for (const snug_event& event : held_) found.insert(event.pool);
  for (const auto& [address, event] : buffers_) found.insert(event.pool);
  return found;
}

std::vector<caching::SegmentInfo> Layout::segments(Pools& pools, History& history) const {
  std::vector<const snug_event*> in_order;
  in_order.reserve(held_.size());
  for (const snug_event& event : held_) in_order.push_back(&event);
  std::ranges::sort(in_order, {}, [](const snug_event* event) { return start_of(*event); });

  std::vector<caching::SegmentInfo> segments;
  for (const snug_event* event : in_order) {
    const bool paged = event->type == SNUG_EVENT_MAPPED;
    const PoolId pool = pools.id_of(event->pool);
    const auto continues = [&](const caching::SegmentInfo& last) {
      return paged && last.is_expandable && last.owner_private_pool_id == pool &&
             last.address + last.total_size == start_of(*event);
    };
    if (segments.empty() || !continues(segments.back())) {
      caching::SegmentInfo& segment = segments.emplace_back();
      segment.device = device_;
#if SNUG_TORCH_SINCE(11)
      // Unlike that of the addresses, this order is the same on ranks that do the same.
      segment.registration_counter = static_cast<int32_t>(event - held_.data());
#endif
      segment.address = start_of(*event);
      segment.is_large = event->small == 0;
      segment.is_expandable = paged;
      segment.owner_private_pool_id = pool;
    }
    segments.back().total_size += event->size;
  }

  std::vector<caching::SegmentInfo> filled;
  auto next = buffers_.begin();
  for (const caching::SegmentInfo& whole : segments) {
    caching::SegmentInfo segment = whole;
    const size_t end = segment.address + segment.total_size;
    size_t reached = segment.address;
    for (; next != buffers_.end() && start_of(next->second) < end; ++next) {
      const snug_event& buffer = next->second;
      void* stream =
          buffer.stream != SNUG_STREAM_ANY ? buffer.stream : history.stream_of(buffer.address);
      if (segment.is_expandable && segment.active_size > 0 && segment.stream != stream) {
        segment.total_size = reached - segment.address;
        filled.push_back(std::exchange(segment, whole));
        segment.address = reached;
        segment.total_size = end - reached;
      }
      segment.stream = static_cast<cudaStream_t>(stream);
      const bool live = buffer.type == SNUG_EVENT_ALLOCATED;
      if (start_of(buffer) > reached)
        segment.blocks.push_back({.size = start_of(buffer) - reached});
      segment.blocks.push_back({.size = buffer.size,
                                .requested_size = buffer.requested,
                                .allocated = live,
                                .active = true,
                                .context_when_allocated = history.context_of(buffer.address)});
      segment.allocated_size += live ? buffer.size : 0;
      segment.active_size += buffer.size;
      segment.requested_size += buffer.requested;
      reached = start_of(buffer) + buffer.size;
    }
    if (reached < end) segment.blocks.push_back({.size = end - reached});
    filled.push_back(std::move(segment));
  }
  return filled;
}

}  // namespace snug::torch_cuda
