// What a bug report needs to say of the machine.
#pragma once

#include "cli/check/findings.hpp"

namespace snug::cli::check {

// It calls no driver.
Facts system_facts(const Settings& settings);
// For a process that has opened this backend.
Facts driver_facts(std::string_view backend);

}  // namespace snug::cli::check
