#pragma once

#include "base/callout.hpp"
#include "runtime/locked_heap.hpp"
#include "runtime/pools.hpp"

namespace snug {

// A user's source, in the place of a driver's plain allocations.
class SourceMemory final : public Memory {
 public:
  SourceMemory(Source source, LockedHeap& heap) : source_(std::move(source)), heap_(heap) {}

  [[nodiscard]] MemoryTraits traits() const override {
    // It may not be the device's memory at all, so what is free there says nothing.
    return {.can_oversubscribe = true, .caveat = "the pool has its own allocate function"};
  }

  MemoryInfo info() override { return heap_.memory().info(); }

  Address allocate(std::size_t size) override {
    const Callout callout(&heap_.services().book, &heap_.mutex());
    void* pointer = source_.allocate(size, heap_.index());
    if (pointer == nullptr) fail(Cause::out_of_memory, "the pool's allocate function gave null");
    return to_address(pointer);
  }

  void release(Address address, std::size_t size) override {
    const Callout callout(&heap_.services().book, &heap_.mutex());
    source_.release(to_pointer(address), size, heap_.index());
  }

 private:
  const Source source_;
  LockedHeap& heap_;
};

}  // namespace snug
