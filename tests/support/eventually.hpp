#pragma once

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <thread>

namespace snug {

// Waits for another thread to make `condition` true. Nothing is timed: the test's timeout ends a
// hang.
template <typename Condition>
void wait_until(const Condition& condition) {
  while (!condition()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

// ASan's malloc is not safe across a fork, and a thread that is starting up may be inside it.
inline bool other_threads_sleep() {
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string status;
    std::getline(std::ifstream(task.path() / "stat"), status);
    const bool is_other = task.path().filename() != std::to_string(gettid());
    if (is_other && status.find(") S ") == std::string::npos) return false;
  }
  return true;
}

}  // namespace snug
