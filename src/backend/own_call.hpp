#pragma once

// Defined by the hook library, if that is preloaded.
extern "C" [[gnu::weak, gnu::visibility("default")]] void snug_hooks_step_aside(int depth);

namespace snug {

// While this lives, the thread's lookups and calls reach the driver itself, and not the hooks that
// would lead back into the heap.
class OwnCall {
 public:
  OwnCall() { step_aside(1); }
  ~OwnCall() { step_aside(-1); }
  OwnCall(const OwnCall&) = delete;
  OwnCall& operator=(const OwnCall&) = delete;

 private:
  static void step_aside(int depth) {
    if (snug_hooks_step_aside != nullptr) snug_hooks_step_aside(depth);
  }
};

}  // namespace snug
