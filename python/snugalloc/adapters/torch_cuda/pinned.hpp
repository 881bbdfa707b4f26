#pragma once

#include <ATen/core/CachingHostAllocator.h>

#include <cstring>

#include "batch_sizes.hpp"
#include "pools.hpp"
#include "streams.hpp"

namespace snug::torch_cuda {

// PyTorch's allocator of pinned memory.
class PinnedAllocator final : public at::HostAllocator {
 public:
  explicit PinnedAllocator(const Pools& pools) : pools_(pools) {}

  c10::DataPtr allocate(size_t size) override {
    void* pointer = nullptr;
    if (size > 0) {
      // Every device reaches the memory, so any will do that has started.
      const c10::DeviceIndex device =
          c10::cuda::getDeviceIndexWithPrimaryContext().value_or(c10::cuda::current_device());
      cudaStream_t stream = nullptr;
      if (pools_.any_route()) {
        cudaStream_t current = c10::cuda::getCurrentCUDAStream(device).stream();
        if (is_capturing(current)) stream = current;
      }
      const size_t roomy = pinned_size_for(size);
      snug_status status = snug_malloc(heap(), roomy, device, stream, &pointer);
      if (status == SNUG_ERROR_OUT_OF_MEMORY && roomy > size) {
        status = snug_malloc(heap(), size, device, stream, &pointer);
      }
      check(status);
    }
    return {pointer, pointer, &free, c10::kCPU};
  }

  // Called for every copy that does not wait, whoever's memory it is.
  bool record_event(void* pointer, void* context, c10::Stream stream) override {
    const auto record = [&](const void* inside) {
      const snug_pointer_info info = buffer_around(inside);
      if (info.owned == 0 || info.kind != SNUG_KIND_PINNED) return false;
      record_stream(info.base,
                    c10::cuda::CUDAStream::unpack3(stream.id(), stream.device_index(), gpu_type));
      return true;
    };
    // The context is our buffer's start, which is quicker to find than a byte inside it.
    return pointer != nullptr && (record(context) || record(pointer));
  }

  void copy_data(void* to, const void* from, size_t size) const override {
    std::memcpy(to, from, size);
  }

  void empty_cache() override {
    for (const c10::DeviceIndex device : started_devices()) check(snug_trim(heap(), device, 0));
  }

  at::HostStats get_stats() override {
    at::HostStats sum;
    const auto add = [](c10::CachingAllocator::Stat& total, const snug_counter& counter) {
      const c10::CachingAllocator::Stat part = stat_of(counter);
      total = {total.current + part.current, total.peak + part.peak,
               total.allocated + part.allocated, total.freed + part.freed};
    };
    for (const c10::DeviceIndex device : started_devices()) {
      const snug_stats stats = stats_of(heap(), device);
#if SNUG_TORCH_SINCE(10)
      add(sum.active_requests, stats.all_tally.buffers);
      add(sum.active_bytes, stats.all.active);
      add(sum.allocations, stats.all_tally.pieces);
      add(sum.allocated_bytes, stats.all.held);
#else
      add(sum.allocation, stats.all_tally.buffers);
      add(sum.allocated_bytes, stats.all.active);
      add(sum.segment, stats.all_tally.pieces);
      add(sum.reserved_bytes, stats.all.held);
#endif
      sum.num_host_alloc += static_cast<int64_t>(stats.all_tally.pieces.added);
      sum.num_host_free += static_cast<int64_t>(stats.all_tally.pieces.removed);
    }
    return sum;
  }

  void reset_accumulated_stats() override {
    for (const c10::DeviceIndex device : started_devices())
      check(snug_reset_totals(heap(), device));
  }

  void reset_peak_stats() override {
    for (const c10::DeviceIndex device : started_devices()) check(snug_reset_peaks(heap(), device));
  }

#if SNUG_TORCH_SINCE(11)
  // The heap itself keeps the buffers that a capture uses, until the graph's pool is released.
  void begin_allocate_to_pool(PoolId /*id*/, std::function<bool(c10::Stream)> /*filter*/) override {
  }
  void end_allocate_to_pool(PoolId /*id*/) override {}
  void release_pool(PoolId /*id*/) override {}
#endif

 private:
  static snug_allocator* heap() {
    static snug_allocator* const pinned = [] {
      snug_allocator* handle = nullptr;
      check(snug_allocator_of_kind(device_heap(), SNUG_KIND_PINNED, 0, &handle));
      return handle;
    }();
    return pinned;
  }

  static void free(void* pointer) noexcept {
    if (pointer == nullptr) return;
    warn_on_failure([&] { check(snug_free_from_host(heap(), pointer)); });
  }

  const Pools& pools_;
};

}  // namespace snug::torch_cuda
