#pragma once

#include "runtime/pools.hpp"

namespace snug {

// A user's source, in the place of a driver's plain allocations.
class SourceMemory final : public Memory {
 public:
  SourceMemory(Source source, Memory& device_memory, int device)
      : source_(std::move(source)), device_memory_(device_memory), device_(device) {}

  [[nodiscard]] MemoryTraits traits() const override {
    // It may not be the device's memory at all, so what is free there says nothing.
    return {.can_oversubscribe = true, .caveat = "the pool has its own allocate function"};
  }

  MemoryInfo info() override { return device_memory_.info(); }

  Address allocate(std::size_t size) override {
    void* pointer = source_.allocate(size, device_);
    if (pointer == nullptr) fail(Cause::out_of_memory, "the pool's allocate function gave null");
    return to_address(pointer);
  }

  void release(Address address, std::size_t size) override {
    source_.release(to_pointer(address), size, device_);
  }

 private:
  const Source source_;
  Memory& device_memory_;
  const int device_;
};

}  // namespace snug
