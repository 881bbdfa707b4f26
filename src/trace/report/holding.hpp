// What an allocator holds over a trace, and what of that is not live.
#pragma once

#include <cstddef>
#include <optional>

#include "trace/contender.hpp"
#include "trace/progress.hpp"
#include "trace/report/curve.hpp"

namespace snug::reporting {

struct Holding {
  Curve held;
  // Of the moments at which most is held, the first at which most is live.
  std::size_t after = 0;
  std::size_t live = 0;
  std::optional<Overhead> overhead;  // Then. Of the files, only a state tells it.
};

inline constexpr std::size_t held_points = 25'000;

// With default settings and unlimited room. Nothing if memory runs out even so.
std::optional<Holding> replayed_holding(const Trace& trace, Contender contender,
                                        const Progress& progress = {});
// With what the job had spilled. Nothing if the file does not tell.
std::optional<Holding> recorded_holding(const Trace& trace);

}  // namespace snug::reporting
