#pragma once

#include <chrono>

namespace snug::cli::top {

// Fills the terminal with a new survey at each interval, until the user quits.
void show_live(std::chrono::milliseconds interval);

}  // namespace snug::cli::top
