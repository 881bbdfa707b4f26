#pragma once

#include "backend/census.hpp"
#include "cli/top/survey.hpp"

namespace snug::cli::top {

// To a device that has its neighbours already: its totals, the driver's figure for each of them,
// and the other processes. If the driver's pids may not be ours, only the totals.
void add_driver_figures(const DeviceCensus& census, Device& device);

}  // namespace snug::cli::top
