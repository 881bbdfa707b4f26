#pragma once

#include "backend/census.hpp"
#include "features/neighbours/neighbourhood.hpp"

namespace snug::neighbours {

// The sentences on a device's other processes in an out-of-memory message, each after a space.
// `counted` are those that the driver knows there.
std::string describe_others(const std::vector<Neighbour>& neighbours,
                            const std::vector<DeviceCensus::Process>& counted);

}  // namespace snug::neighbours
