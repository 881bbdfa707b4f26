#pragma once

#include "features/instance.hpp"
#include "snugalloc/snugalloc.h"

namespace snug {
class Handles;
}

// NOLINTNEXTLINE(readability-identifier-naming): the C API's name.
struct snug_allocator {
  snug::Handles* all = nullptr;
  snug::Kind kind = snug::Kind::device;
  bool for_host = false;
};

namespace snug {

// A runtime, and every handle that there can be on it.
class Handles {
 public:
  explicit Handles(const Settings& settings);
  Handles(std::shared_ptr<Backend> backend, const Settings& settings);

  snug_allocator& handle(Kind kind = Kind::device, bool for_host = false) {
    return handles_.at((2 * static_cast<std::size_t>(kind)) + (for_host ? 1 : 0));
  }

  Instance runtime;

 private:
  std::array<snug_allocator, 2 * kinds.size()> handles_;
};

// Made on first use, again after a failure, and never destroyed: buffers are freed from static
// destructors, when the driver may be gone.
Handles& default_allocator();
// Null until then.
Handles* default_allocator_if_made();
// The same if it spills on cuda, and else null. Every launch asks.
inline std::atomic<Instance*> spilling_allocator = nullptr;
bool is_default_allocator(const Handles& handles);
void configure_default_allocator(std::string_view settings);

}  // namespace snug
