#pragma once

#include <atomic>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "runtime/device_allocator.hpp"

namespace snug {

class Runtime;

// Sleep and wake for all pools of a tag, on all devices, as one step that happens or does not.
class SleepingPools {
 public:
  explicit SleepingPools(Runtime& runtime) : runtime_(runtime) {}

  void sleep(std::string_view tag, bool keep_contents);
  void wake(std::string_view tag);
  // All three fail for a tag that no pool has.
  TagInfo info(std::string_view tag);

  // The pinned buffers that hold the contents, for use at exit. None if the lock does not come
  // free.
  std::set<Address> stores();

  std::mutex& mutex() { return mutex_; }

 private:
  struct Entry {
    std::string tag;
    DeviceAllocator* heap = nullptr;
    PoolId pool = no_pool;
    void* store = nullptr;  // Pinned.
    std::size_t size = 0;
    bool begun = false;  // Until then it has all its pages, and queued work may be using them.
  };

  class Turn;

  TagInfo sum(std::string_view tag);
  // Wakes the entries from this one on, and removes them.
  void wake_from(std::size_t first);

  Runtime& runtime_;
  std::mutex mutex_;
  std::atomic<std::thread::id> holder_;
  std::vector<Entry> entries_;
};

}  // namespace snug
