// Each measures the allocator of that name, on an otherwise empty card.
#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

#include "trace/trace.hpp"

namespace snug::bench {

// Held memory and time, over a first pass and three more.
nlohmann::json measure_replay(std::string_view name, const Trace& trace);
// The least free memory in which the trace completes.
nlohmann::json measure_fit(std::string_view name, const Trace& trace);
// The throughput of eight threads with a stream each.
nlohmann::json measure_threads(std::string_view name);

}  // namespace snug::bench
