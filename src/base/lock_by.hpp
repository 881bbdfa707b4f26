#pragma once

#include <algorithm>

#include "base/nap.hpp"

namespace snug {

// Asks again and again, at first without a pause.
template <typename Condition>
bool comes_true_by(std::chrono::steady_clock::time_point deadline, const Condition& condition) {
  constexpr int tries_before_napping = 64;
  for (int tries = 0; !condition(); tries = std::min(tries + 1, tries_before_napping)) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    if (tries == tries_before_napping) nap(std::chrono::microseconds(20));
  }
  return true;
}

template <typename Mutex>
bool lock_by(Mutex& mutex, std::chrono::steady_clock::time_point deadline) {
  return comes_true_by(deadline, [&] { return mutex.try_lock(); });
}

}  // namespace snug
