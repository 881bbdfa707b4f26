#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

namespace snug {

// A backend's devices, each started on first use as `Device(arguments..., index)`.
template <typename Device>
class DeviceList {
 public:
  explicit DeviceList(int count) : devices_(static_cast<std::size_t>(count)) {}

  [[nodiscard]] int count() const { return static_cast<int>(devices_.size()); }

  template <typename... Arguments>
  Device& start(int index, Arguments&... arguments) {
    const std::scoped_lock lock(mutex_);
    auto& device = devices_.at(static_cast<std::size_t>(index));
    if (!device) device = std::make_unique<Device>(arguments..., index);
    return *device;
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Device>> devices_;
};

}  // namespace snug
