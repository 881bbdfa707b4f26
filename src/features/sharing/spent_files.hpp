#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <vector>

#include "runtime/descriptor.hpp"

namespace snug::sharing {

// The descriptors of pages that have been imported. Closing one keeps the driver as long as the
// rest of the import does, so that is left until the imports pause. Each keeps its page's memory.
// Thread-safe.
class SpentFiles {
 public:
  // It is closed at once if many are waiting.
  void add(Descriptor file) {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    const std::scoped_lock lock(mutex_);
    last_added_ = Clock::now();
    if (files_.size() < std::min<rlim_t>(most_files, limit.rlim_cur / 4)) {
      files_.push_back(std::move(file));
    }
  }

  bool close_one_in_a_lull() {
    const std::scoped_lock lock(mutex_);
    if (files_.empty() || Clock::now() - last_added_ < lull) return false;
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
  static constexpr rlim_t most_files = 256;
  static constexpr std::chrono::milliseconds lull{20};

  std::mutex mutex_;
  std::vector<Descriptor> files_;
  Clock::time_point last_added_;
};

}  // namespace snug::sharing
