#pragma once

#include <optional>
#include <string>

#include "trace/input.hpp"
#include "trace/trace.hpp"

namespace snug {

// Reads a file in any of the formats, which it tells by the content. The device is by default the
// busiest. The error for a malformed file gives a position in it.
Trace read_trace(Input& input, const std::optional<TraceDevice>& device = {});

inline Trace read_trace(const std::string& path, const std::optional<TraceDevice>& device = {},
                        const Progress& progress = {}) {
  Input input(path, progress);
  return read_trace(input, device);
}

}  // namespace snug
