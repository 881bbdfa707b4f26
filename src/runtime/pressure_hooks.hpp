#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>

namespace snug {

// The user's ways to free memory when it runs short. A hook runs with no lock held, so it may call
// the allocator, and it may run on several threads at once.
class PressureHooks {
 public:
  using Hook = std::function<void(int device, std::size_t size)>;

  std::uint64_t add(Hook hook);
  // Waits until the hook is running nowhere, unless called from inside a hook.
  void remove(std::uint64_t id);

  // Calls each hook, oldest first, until `retry` succeeds after one. Returns whether it did.
  // An allocation made by a hook calls no hooks.
  bool run(int device, std::size_t size, const std::function<bool()>& retry);

  void before_fork() { mutex_.lock(); }
  void after_fork(bool in_child);

 private:
  struct Entry {
    Hook hook;
    int running = 0;
    bool removed = false;
  };
  class Call;

  std::mutex mutex_;
  std::condition_variable erased_;
  std::map<std::uint64_t, Entry> entries_;
  std::uint64_t last_id_ = 0;
};

}  // namespace snug
