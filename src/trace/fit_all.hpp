#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "trace/verdict.hpp"

namespace snug {

struct Fit {
  StrategyName strategy = StrategyName::paged;
  std::optional<std::size_t> bytes;  // As from `least_memory`.
};

inline std::vector<Fit> every_strategy() {
  return {{StrategyName::paged}, {StrategyName::segments}, {StrategyName::buffers}};
}

// What a strategy stands for, in a few words.
const char* meaning_of(StrategyName strategy);

// Fills in the fits and judges the trace, each in a thread of its own.
std::optional<Verdict> fit_and_judge(const Trace& trace, std::span<Fit> fits,
                                     const Progress& progress = {});

}  // namespace snug
