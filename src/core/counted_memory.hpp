#pragma once

#include "backend/backend.hpp"
#include "core/stats.hpp"

namespace snug {

// The driver's memory calls, each of them counted.
class CountedMemory {
 public:
  CountedMemory(Memory& memory, Counts& counts)
      : memory_(&memory), counts_(&counts), traits_(memory.traits()) {}

  [[nodiscard]] const MemoryTraits& traits() const { return traits_; }

  [[nodiscard]] CountedMemory in_finest_pages() const {
    CountedMemory finer = *this;
    if (traits_.finest_page != 0) finer.traits_.granularity = traits_.finest_page;
    return finer;
  }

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
