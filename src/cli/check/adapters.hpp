#pragma once

#include <list>

#include "cli/check/child.hpp"
#include "cli/check/findings.hpp"

namespace snug::cli::check {

// A Python process for each framework, which runs the package's _check.py. Loading an adapter may
// mean compiling it, so they start at once, and wait for their turn before they touch a device.
class Adapters {
 public:
  explicit Adapters(const std::string& backend);

  // One at a time, on the device that has the most room.
  void finish(Deadline end, Findings& findings);

 private:
  std::list<Child> children_;  // In the order of `frameworks`. Empty without the package.
};

}  // namespace snug::cli::check
