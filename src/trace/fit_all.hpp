#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "trace/contender.hpp"
#include "trace/verdict.hpp"

namespace snug {

struct Fit {
  Contender strategy = Contender::paged;
  std::optional<std::size_t> bytes;  // As from `least_memory`.
};

inline std::vector<Fit> every_strategy() {
  std::vector<Fit> fits;
  fits.reserve(contenders.size());
  for (const Contender each : contenders) fits.push_back({each});
  return fits;
}

// Fills in the fits and judges the trace, each in a thread of its own.
std::optional<Verdict> fit_and_judge(const Trace& trace, std::span<Fit> fits,
                                     const Progress& progress = {});

}  // namespace snug
