#pragma once

#include <sys/mman.h>

#include <memory>

#include "base/check.hpp"

namespace snug {

// An object that this process shares with those that it forks from now on.
template <typename T>
std::shared_ptr<T> make_shared_with_children() {
  void* place = mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  SNUG_CHECK(place != MAP_FAILED);
  return {new (place) T(), [](T* object) { munmap(object, sizeof(T)); }};
}

}  // namespace snug
