#pragma once

#include <cstddef>
#include <optional>

#include "trace/contender.hpp"
#include "trace/progress.hpp"
#include "trace/trace.hpp"

namespace snug {

// The step of the search: the granularity of GPU memory.
inline constexpr std::size_t fit_step = 2 * mib;

// The least capacity of a simulated device on which the trace completes. With a `failure`, on which
// it gets that far and the request is met. Nothing if no device is large enough.
std::optional<std::size_t> least_memory(const Trace& trace, Contender contender,
                                        const FailedRequest* failure = nullptr,
                                        const Progress& progress = {});

}  // namespace snug
