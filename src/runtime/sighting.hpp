#pragma once

#include <cstdint>
#include <string_view>

namespace snug {

// Something that the hooks saw the program ask of a driver, and that every allocator on that driver
// has to heed.
struct Sighting {
  enum class What : std::uint8_t {
    watching,        // From now on, every capture is seen.
    bypassed,        // That holds no longer.
    capture_begins,  // Told before the driver's call.
    capture_ended,
    peer_enabled,   // `device` may now use the memory of `peer`.
    context_ends,   // The device is about to lose its streams and events.
    context_ended,  // It has lost them, and its plain allocations.
    context_kept,   // The driver has refused the reset.
  };

  What what = What::watching;
  std::string_view backend;  // A literal.
  int device = 0;
  int peer = 0;
  bool busy = false;  // The device could not be waited for.

  [[nodiscard]] bool is_of_a_reset() const {
    return what == What::context_ends || what == What::context_ended || what == What::context_kept;
  }
  bool operator==(const Sighting&) const = default;
};

}  // namespace snug
