#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <optional>

#include "heap.hpp"

namespace snug::torch_cuda {

// PyTorch's memory fraction, on top of the hard limit that was set before.
class Limits {
 public:
  // Before each allocation.
  void start(c10::DeviceIndex device) {
    if (of(device).settled.load(std::memory_order_acquire)) return;
    const std::scoped_lock lock(mutex_);
    if (!of(device).fraction) {
      apply_fraction(device, configured_fraction());
    } else if (!of(device).settled) {
      approach(device);
    }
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

 private:
  struct Device {
    std::atomic<bool> settled = false;  // The hard limit is what the fraction asks for.
    std::optional<double> fraction;
    size_t wanted = 0;
    size_t trimmed_at = 0;             // Allocated bytes. Another trim is of use only below them.
    std::optional<size_t> hard_limit;  // What to go back to.
  };

  Device& of(c10::DeviceIndex device) { return devices_.at(static_cast<size_t>(device)); }

  void apply_fraction(c10::DeviceIndex device, double fraction) {
    std::optional<size_t>& before = of(device).hard_limit;
    bool settled = true;
    if (fraction < 1) {
      snug_heap_info info{.struct_size = sizeof(snug_heap_info)};
      size_t total = 0;
      check(snug_get_heap_info(device_heap(), device, &info));
      check(snug_device_memory(device_heap(), device, nullptr, &total));
      const size_t ceiling = before.value_or(info.hard_limit);
      const auto share = static_cast<size_t>(fraction * static_cast<double>(total));
      const size_t wanted = std::min(share, ceiling);
      const snug_status status = snug_set_hard_limit(device_heap(), device, wanted, nullptr);
      if (status != SNUG_ERROR_INVALID_ARGUMENT) check(status);
      before = ceiling;
      of(device).wanted = wanted;
      of(device).trimmed_at = SNUG_UNLIMITED;
      settled = status == SNUG_OK;
    } else if (before) {
      check(snug_set_hard_limit(device_heap(), device, *before, nullptr));
      before.reset();
    }
    of(device).fraction = fraction;
    of(device).settled = settled;
    if (!settled) approach(device);
  }

  // As in PyTorch, a fraction below what is in use stops growth until enough has been given back.
  void approach(c10::DeviceIndex device) {
    const size_t wanted = of(device).wanted;
    const snug_usage usage = stats_of(device_heap(), device).all;
    if (usage.allocated.current <= wanted && usage.held.current > wanted &&
        usage.allocated.current < of(device).trimmed_at) {
      of(device).trimmed_at = usage.allocated.current;
      check(snug_trim(device_heap(), device, 0));
    }
    const size_t limit = std::max<size_t>(wanted, stats_of(device_heap(), device).all.held.current);
    check(snug_set_hard_limit(device_heap(), device, limit, nullptr));
    of(device).settled = limit == wanted;
  }

  std::mutex mutex_;
  std::array<Device, C10_COMPILE_TIME_MAX_GPUS> devices_;
};

}  // namespace snug::torch_cuda
