#pragma once

#include "trace/replay.hpp"

namespace snug::expandable {

// As `snug::replay`, on the model.
Replay replay(const Trace& trace, std::size_t capacity = unlimited, const Progress& progress = {});

}  // namespace snug::expandable
