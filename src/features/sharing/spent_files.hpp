#pragma once

#include <sys/resource.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <utility>
#include <vector>

#include "runtime/descriptor.hpp"

namespace snug::sharing {

// The descriptors of pages that have been imported. Closing one keeps the driver as long as the
// rest of the import does, so that is left until the imports pause. Each keeps its page's memory.
// Thread-safe.
class SpentFiles {
 public:
  // It is closed at once if many are waiting, or if the process has few descriptors to spare. The
  // kernel hands out the lowest number, so a high one tells that.
  void add(Descriptor file) {
    // Before the lock, which whoever is closing the others takes again and again.
    last_added_ = Clock::now();
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (std::cmp_greater_equal(file.get(), limit.rlim_cur / 2)) return;
    const std::scoped_lock lock(mutex_);
    if (files_.size() < most_files) files_.push_back(std::move(file));
  }

  bool close_one_in_a_lull() {
    const std::scoped_lock lock(mutex_);
    if (files_.empty() || Clock::now() - last_added_.load() < lull) return false;
    files_.pop_back();
    return true;
  }

  void close_all() {
    const std::scoped_lock lock(mutex_);
    files_.clear();
  }

  [[nodiscard]] bool empty() {
    const std::scoped_lock lock(mutex_);
    return files_.empty();
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::size_t most_files = 256;
  static constexpr std::chrono::milliseconds lull{20};

  std::mutex mutex_;
  std::vector<Descriptor> files_;
  std::atomic<Clock::time_point> last_added_;
};

}  // namespace snug::sharing
