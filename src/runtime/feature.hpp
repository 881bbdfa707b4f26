#pragma once

#include <chrono>
#include <mutex>
#include <optional>

#include "runtime/sighting.hpp"

namespace snug {

class LockedHeap;

// What the runtime tells a feature. It knows no more of any.
class Feature {
 public:
  // Held across a fork: one that is taken before the runtime's locks, and one that is taken after.
  struct Locks {
    std::mutex* outer = nullptr;
    std::mutex* inner = nullptr;
  };

  // Under the registry's lock. If it throws, the heap does not start.
  virtual void heap_started(LockedHeap& /*heap*/) {}
  // One on this backend, while its driver may be called.
  virtual void sighted(const Sighting& /*sighting*/) {}
  virtual Locks locks() { return {}; }
  // In the child, with the locks still held.
  virtual void forked() {}
  // Ends its thread, as Worker::stop does.
  virtual bool stop(std::optional<std::chrono::seconds> /*patience*/) { return true; }
  // Before the heaps close. After a failure it is called again.
  virtual void close() {}

  // While the driver may still be called, and once the program's static destructors have run.
  virtual void at_exit() {}
  virtual void after_exit() {}
  // A free came when the driver could no longer be called.
  virtual void free_skipped(void* /*pointer*/) {}

 protected:
  ~Feature() = default;
};

}  // namespace snug
