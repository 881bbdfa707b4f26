// Statistics and snapshots.
#include <algorithm>

#include "allocator.hpp"
#include "layout.hpp"

namespace snug::torch_cuda {

// The figures on split and oversize blocks stay zero: they count memory that is tied to a segment.
caching::DeviceStats Allocator::getDeviceStats(c10::DeviceIndex device) {
  TORCH_CHECK(device >= 0 && device < c10::cuda::device_count(), "Invalid device argument ",
              int{device});
  const snug_stats ours = stats_of(device_heap(), device);
  const auto bytes = [&](snug_counter snug_usage::* field) {
    return c10::CachingAllocator::StatArray{stat_of(ours.all.*field), stat_of(ours.small.*field),
                                            stat_of(ours.large.*field)};
  };
  const auto count = [&](snug_counter snug_tally::* field) {
    return c10::CachingAllocator::StatArray{stat_of(ours.all_tally.*field),
                                            stat_of(ours.small_tally.*field),
                                            stat_of(ours.large_tally.*field)};
  };
  caching::DeviceStats stats;
  stats.allocation = stats.active = count(&snug_tally::buffers);
  stats.segment = count(&snug_tally::pieces);
  stats.requested_bytes = bytes(&snug_usage::live);
  stats.allocated_bytes = bytes(&snug_usage::allocated);
  stats.active_bytes = bytes(&snug_usage::active);
  stats.reserved_bytes = {stat_of(reserved_of(ours.all.held, ours.spilled)),
                          stat_of(ours.small.held),
                          stat_of(reserved_of(ours.large.held, ours.spilled))};
  stats.num_alloc_retries = static_cast<int64_t>(ours.shortages);
  stats.num_ooms = static_cast<int64_t>(ours.out_of_memory);
  stats.num_device_alloc = static_cast<int64_t>(ours.all_tally.pieces.added);
  stats.num_device_free = static_cast<int64_t>(ours.all_tally.pieces.removed);
  stats.max_split_size = -1;  // As PyTorch gives "no limit".
  return stats;
}

void Allocator::resetAccumulatedStats(c10::DeviceIndex device) {
  if (c10::cuda::hasPrimaryContext(device)) check(snug_reset_totals(device_heap(), device));
}

void Allocator::resetPeakStats(c10::DeviceIndex device) {
  if (c10::cuda::hasPrimaryContext(device)) check(snug_reset_peaks(device_heap(), device));
}

// cuDNN sizes its workspace by this. All cached pages can serve one request.
void Allocator::cacheInfo(c10::DeviceIndex device, size_t* largest) {
  snug_heap_info info{.struct_size = sizeof(snug_heap_info)};
  size_t free_bytes = 0;
  check(snug_get_heap_info(device_heap(), device, &info));
  check(snug_device_memory(device_heap(), device, &free_bytes, nullptr));
  const snug_stats stats = stats_of(device_heap(), device);
  const size_t allowed = info.hard_limit - std::min(info.hard_limit, stats.all.held.current);
  *largest = std::max(*largest, stats.cached_bytes + std::min(free_bytes, allowed));
}

caching::SnapshotInfo Allocator::take_snapshot(PoolId pool, bool with_traces) {
  caching::SnapshotInfo snapshot{};
  snapshot.config_metadata.max_split_size = SNUG_UNLIMITED;
  snapshot.config_metadata.last_allocator_settings = last_settings();
  if (!initialized_) return snapshot;
  // As in PyTorch, a snapshot does not show its own entry.
  if (with_traces) {
    snapshot.device_traces.resize(static_cast<size_t>(c10::cuda::device_count()));
    history_.copy_to(snapshot);
  }
  for (const c10::DeviceIndex device : started_devices()) {
    size_t active = 0;
    for (caching::SegmentInfo& segment : Layout(device).segments(pools_, history_)) {
      if (pool != PoolId{0, 0} && segment.owner_private_pool_id != pool) continue;
      if (hides_pages && segment.is_expandable) continue;
      active += segment.active_size;
      snapshot.segments.push_back(std::move(segment));
    }
    history_.add(caching::TraceEntry::SNAPSHOT, device, 0, active);
  }
  return snapshot;
}

#if SNUG_TORCH_SINCE(14)
void Allocator::annotateMemory(const void* pointer, const std::string& text) {
  const snug_pointer_info buffer = buffer_around(pointer);
  TORCH_CHECK(buffer.owned != 0, "snugalloc: ", pointer, " is in no live buffer");
  history_.add(caching::TraceEntry::ANNOTATE, static_cast<c10::DeviceIndex>(buffer.device),
               reinterpret_cast<size_t>(buffer.base), buffer.size, nullptr, text);
}
#endif

}  // namespace snug::torch_cuda
