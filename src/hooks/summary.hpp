#pragma once

#include "hooks/driver_view.hpp"

namespace snug::hooks {

// For `snugalloc run --summary`: what the hooks served on each device, and what others took.
void print_summary_at_exit_if_asked(Api api);

}  // namespace snug::hooks
