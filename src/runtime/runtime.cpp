#include "runtime/runtime.hpp"

#include <utility>

#include "backend/registry.hpp"

namespace snug {

Runtime::Runtime(const Settings& settings) : Runtime(open_backend(settings.backend), settings) {}

Runtime::Runtime(std::shared_ptr<Backend> backend, Settings settings)
    : backend_(std::move(backend)),
      settings_(std::move(settings)),
      started_(static_cast<std::size_t>(backend_->device_count())) {}

void Runtime::close() {
  for (const auto& device : owned_) device->close();
}

DeviceAllocator& Runtime::start(int index) {
  const int count = backend_->device_count();
  if (index < 0 || index >= count) {
    fail(Cause::invalid_device, "there is no device {}: the {} backend has {} device{}", index,
         backend_->name(), count, count == 1 ? "" : "s");
  }
  const std::scoped_lock lock(mutex_);
  std::atomic<DeviceAllocator*>& slot = started_[static_cast<std::size_t>(index)];
  if (slot == nullptr) {
    owned_.push_back(std::make_unique<DeviceAllocator>(*backend_, index, settings_, book_, hooks_));
    only_ = owned_.size() == 1 ? owned_.back().get() : nullptr;
    slot = owned_.back().get();
  }
  return *slot;
}

DeviceAllocator& Runtime::look_up(const void* pointer) {
  if (const auto index = book_.device_of(to_address(pointer))) return device(*index);
  fail(Cause::invalid_pointer, "{} is no live buffer of this allocator", pointer);
}

}  // namespace snug
