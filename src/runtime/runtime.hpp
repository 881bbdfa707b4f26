#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/device_allocator.hpp"

namespace snug {

// One backend's devices, each with its allocator, started on first use. Thread-safe.
class Runtime {
 public:
  explicit Runtime(const Settings& settings);
  Runtime(std::shared_ptr<Backend> backend, Settings settings);

  DeviceAllocator& device(int index) {
    const auto slot = static_cast<std::size_t>(index);
    DeviceAllocator* found =
        slot < started_.size() ? started_[slot].load(std::memory_order_acquire) : nullptr;
    return found != nullptr ? *found : start(index);
  }

  // The device to ask about a pointer that is not null. It still has to check that the pointer is
  // live.
  DeviceAllocator& device_of(const void* pointer) {
    DeviceAllocator* only = only_.load(std::memory_order_acquire);
    return only != nullptr ? *only : look_up(pointer);
  }

  // What the destructor does, with errors thrown rather than printed. Call nothing afterwards.
  void close();

  [[nodiscard]] Backend& backend() const { return *backend_; }
  [[nodiscard]] const Settings& settings() const { return settings_; }
  PressureHooks& hooks() { return hooks_; }

 private:
  DeviceAllocator& start(int index);
  DeviceAllocator& look_up(const void* pointer);

  const std::shared_ptr<Backend> backend_;
  const Settings settings_;
  AddressBook book_;
  PressureHooks hooks_;
  std::vector<std::atomic<DeviceAllocator*>> started_;
  std::atomic<DeviceAllocator*> only_ = nullptr;  // Set while exactly one device has started.
  std::mutex mutex_;                              // Guards `owned_`.
  std::vector<std::unique_ptr<DeviceAllocator>> owned_;
};

}  // namespace snug
