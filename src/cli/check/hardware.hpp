#pragma once

#include "cli/check/child.hpp"
#include "cli/check/findings.hpp"

namespace snug::cli::check {

// Runs every check of the backend's devices, or of one, and adds what they find. It returns within
// 50 seconds of `start`.
void check_hardware(const std::string& backend, std::optional<int> only, Deadline start,
                    Findings& findings);

}  // namespace snug::cli::check
