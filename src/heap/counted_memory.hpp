#pragma once

#include "backend/backend.hpp"
#include "heap/stats.hpp"

namespace snug {

// The driver's memory calls, each of them counted.
class CountedMemory {
 public:
  CountedMemory(Memory& memory, Counts& counts)
      : memory_(&memory), counts_(&counts), traits_(memory.traits()) {}

  [[nodiscard]] const MemoryTraits& traits() const { return traits_; }

  Memory* operator->() const {
    ++counts_->driver_calls;
    return memory_;
  }

 private:
  Memory* memory_;
  Counts* counts_;
  MemoryTraits traits_;
};

}  // namespace snug
