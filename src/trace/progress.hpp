#pragma once

#include <functional>
#include <string_view>

namespace snug {

// Told now and then what is being done and which share of it, from 0 to 1, is finished. The share
// is negative if it is not known. May be empty, and may be called from several threads.
using Progress = std::function<void(std::string_view task, double share)>;

// For each event that is played. It passes few of them on.
inline void notify(const Progress& progress, std::string_view task, std::size_t played,
                   std::size_t count) {
  constexpr std::size_t events_per_notice = 4096;
  if (progress && played % events_per_notice == 0)
    progress(task, static_cast<double>(played) / static_cast<double>(count));
}

}  // namespace snug
