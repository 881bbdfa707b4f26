#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "features/instance.hpp"
#include "trace/progress.hpp"
#include "trace/trace.hpp"

namespace snug {

struct Peaks {
  std::size_t live = 0;
  std::size_t held = 0;
  std::size_t spilled = 0;
};

// All figures cover the part of the trace that was replayed.
struct Replay {
  std::uint64_t allocations = 0;  // Those of zero bytes too.
  std::uint64_t driver_calls = 0;
  Peaks peaks;
  std::size_t peak_by_driver = 0;  // The greatest fall in the driver's free memory.
  std::vector<Peaks> steps;
  std::vector<double> step_seconds;  // Empty unless launches were played on a simulated device.
  std::uint64_t moves = 0;
  Moved moved;
  std::vector<Level<std::size_t>> held;      // Each change of it.
  std::optional<std::string> out_of_memory;  // The error that ended the replay.
};

// Makes the trace's calls on a fresh allocator, and then frees what is left. Launches are played
// only if spilling is on.
Replay replay(const Trace& trace, Instance& runtime, const Progress& progress = {});

}  // namespace snug
