#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace snug {

enum class Action : std::uint8_t { allocate, free, step };

struct TraceEvent {
  std::size_t size = 0;
  std::uint32_t slot = 0;  // Names the buffer while it lives; reused afterwards.
  std::uint16_t stream = 0;
  Action action = Action::step;
};

// Checked on reading: every free follows its allocation.
struct Trace {
  std::vector<TraceEvent> events;
  std::size_t slots = 0;
  std::size_t streams = 1;  // Stream 0 is the default stream.
};

// Reads a trace, plain or gzipped. The error for a malformed one names its line.
Trace read_trace(const std::string& path);

}  // namespace snug
