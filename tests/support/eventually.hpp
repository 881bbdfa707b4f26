#pragma once

#include <thread>

namespace snug {

// Waits for another thread to make `condition` true. Nothing is timed: the test's timeout ends a
// hang.
template <typename Condition>
void wait_until(const Condition& condition) {
  while (!condition()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace snug
