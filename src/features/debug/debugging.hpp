#pragma once

#include "features/sleep/sleeping_pools.hpp"

namespace snug {

// Helps to find a program's own memory bugs: it tells AddressSanitizer of the buffers' bounds, and
// makes the last checks of the `debug` setting. Those skip a heap whose lock does not come free.
class Debugging final : public Feature {
 public:
  Debugging(Runtime& runtime, SleepingPools& sleeping) : runtime_(runtime), sleeping_(sleeping) {}

  void heap_started(LockedHeap& locked) override;
  void close() override;
  // Looks for writes to margins and to freed buffers.
  void at_exit() override;
  // Lists the leaks.
  void after_exit() override;
  void free_skipped(void* pointer) override;

 private:
  Runtime& runtime_;
  SleepingPools& sleeping_;
  bool closing_ = false;
  std::mutex mutex_;  // Guards the next.
  std::set<Address> late_frees_;
};

}  // namespace snug
