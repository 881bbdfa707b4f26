#pragma once

#include "cli/top/survey.hpp"
#include "features/neighbours/neighbourhood.hpp"

namespace snug::cli::top {

// Asks the neighbours and the driver.
class Surveyor {
 public:
  Survey take(std::chrono::milliseconds patience);

 private:
  using Devices = std::map<std::string, Device>;  // By identity, as in Backend.

  Device& device_of(const neighbours::Neighbour& neighbour, Devices& devices) const;

  neighbours::Neighbourhood neighbourhood_;
  Devices earlier_;  // A process that falls silent stays under its device.
};

}  // namespace snug::cli::top
