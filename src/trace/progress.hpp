#pragma once

#include <functional>
#include <string_view>

namespace snug {

// Told now and then what is being done and which share of it, from 0 to 1, is finished. The share
// is negative if it is not known. May be empty, and may be called from several threads.
using Progress = std::function<void(std::string_view task, double share)>;

}  // namespace snug
