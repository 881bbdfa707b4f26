// What an allocator holds over a trace, and what of that is not live.
#pragma once

#include <cstddef>
#include <optional>

#include "trace/contender.hpp"
#include "trace/progress.hpp"
#include "trace/report/curve.hpp"

namespace snug::reporting {

// These add up to held minus live.
struct Overhead {
  std::size_t rounding = 0;
  std::size_t pending = 0;
  // The rest is cached.
  std::size_t holes = 0;   // In pages or segments that are partly in use.
  std::size_t pooled = 0;  // Only a pool's own buffers can use it, and no trim gives it back.
  std::size_t idle = 0;    // A trim gives it back.
};

struct Holding {
  Curve held;
  // Of the moments at which most is held, the first at which most is live.
  std::size_t after = 0;
  std::size_t live = 0;
  std::optional<Overhead> overhead;  // Then. A file does not tell it.
};

inline constexpr std::size_t held_points = 25'000;

// With default settings and unlimited room. Nothing if memory runs out even so.
std::optional<Holding> replayed_holding(const Trace& trace, Contender contender,
                                        const Progress& progress = {});
// With what the job had spilled. Nothing if the file does not tell.
std::optional<Holding> recorded_holding(const Trace& trace);

}  // namespace snug::reporting
