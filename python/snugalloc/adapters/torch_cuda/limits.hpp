#pragma once

#include <c10/cuda/CUDAAllocatorConfig.h>
#include <c10/cuda/CUDAMacros.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <optional>

#include "heap.hpp"

namespace snug::torch_cuda {

// PyTorch's memory fraction and its switch for the cache, on top of the limits that were set
// before.
class Limits {
 public:
  // Before each allocation.
  void start(c10::DeviceIndex device) {
    if (of(device).started.load(std::memory_order_acquire)) return;
    const std::scoped_lock lock(mutex_);
    if (of(device).started) return;
    if (!of(device).fraction) apply_fraction(device, configured_fraction());
    apply_caching(device);
    of(device).started = true;
  }

  double fraction(c10::DeviceIndex device) {
    const std::scoped_lock lock(mutex_);
    return of(device).fraction.value_or(configured_fraction());
  }

  void set_fraction(c10::DeviceIndex device, double fraction) {
    TORCH_CHECK(fraction >= 0 && fraction <= 1, "invalid fraction:", fraction,
                ". Please set within [0, 1].");
    const std::scoped_lock lock(mutex_);
    apply_fraction(device, fraction);
  }

  [[nodiscard]] bool caching() const { return caching_; }

  void set_caching(bool on) {
    const std::scoped_lock lock(mutex_);
    caching_ = on;
    for (const c10::DeviceIndex device : started_devices()) apply_caching(device);
  }

 private:
  struct Device {
    std::atomic<bool> started = false;
    std::optional<double> fraction;
    // What to go back to.
    std::optional<size_t> hard_limit;
    std::optional<size_t> cache_limit;
  };

  static double configured_fraction() {
    return c10::cuda::CUDACachingAllocator::CUDAAllocatorConfig::per_process_memory_fraction();
  }

  Device& of(c10::DeviceIndex device) { return devices_.at(static_cast<size_t>(device)); }

  void apply_fraction(c10::DeviceIndex device, double fraction) {
    std::optional<size_t>& before = of(device).hard_limit;
    if (fraction < 1) {
      snug_heap_info info{.struct_size = sizeof(snug_heap_info)};
      size_t total = 0;
      check(snug_get_heap_info(device_heap(), device, &info));
      check(snug_device_memory(device_heap(), device, nullptr, &total));
      const size_t ceiling = before.value_or(info.hard_limit);
      const auto share = static_cast<size_t>(fraction * static_cast<double>(total));
      check(snug_set_hard_limit(device_heap(), device, std::min(share, ceiling), nullptr));
      before = ceiling;
    } else if (before) {
      check(snug_set_hard_limit(device_heap(), device, *before, nullptr));
      before.reset();
    }
    of(device).fraction = fraction;
  }

  void apply_caching(c10::DeviceIndex device) {
    std::optional<size_t>& before = of(device).cache_limit;
    if (caching_ == !before) return;
    size_t old = 0;
    check(snug_set_cache_limit(device_heap(), device, before.value_or(0), &old));
    before = caching_ ? std::nullopt : std::optional(old);
  }

  std::mutex mutex_;
  std::array<Device, C10_COMPILE_TIME_MAX_GPUS> devices_;
  std::atomic<bool> caching_ = true;
};

}  // namespace snug::torch_cuda
