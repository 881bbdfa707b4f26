// Why a request failed: what the out-of-memory message and the report have in common.
#pragma once

#include <algorithm>

#include "base/units.hpp"

namespace snug {

enum class Blame : std::uint8_t {
  demand,         // The live buffers and the request come to more than the job could have.
  fragmentation,  // They come to less.
  full,           // They come to less, but hardly anything was lost.
  pools,          // They come to less, but not with what graphs keep.
  limit,          // The device had room, and something else refused.
  unknown,        // The file does not say how much the job could have.
};

// The figures of that moment, in bytes.
struct Shortage {
  std::size_t demand = 0;     // The live buffers and the request.
  std::size_t room = 0;       // What the job could hold.
  std::size_t on_device = 0;  // The same without its limit.
  std::size_t unused = 0;     // Held, and not live.
  std::size_t pooled = 0;     // Of that, what pools keep for themselves.

  [[nodiscard]] Blame blame() const {
    if (demand > on_device) return Blame::demand;
    if (demand > room) return Blame::limit;
    // Any allocator loses the ends of a page or two, which in little room is well over 1%.
    if (unused <= std::max(room / 100, std::min(room / 20, 4 * mib))) return Blame::full;
    return pooled > room - demand ? Blame::pools : Blame::fragmentation;
  }
};

}  // namespace snug
