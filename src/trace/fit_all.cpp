#include "trace/fit_all.hpp"

#include <future>

#include "trace/fit.hpp"

namespace snug {

std::optional<Verdict> fit_and_judge(const Trace& trace, std::span<Fit> fits,
                                     const Progress& progress) {
  std::vector<std::future<void>> searches;
  searches.reserve(fits.size());
  for (Fit& fit : fits) {
    searches.push_back(
        std::async([&] { fit.bytes = least_memory(trace, fit.strategy, nullptr, progress); }));
  }
  std::optional<Verdict> verdict = judge(trace, progress);
  for (std::future<void>& each : searches) each.get();
  return verdict;
}

}  // namespace snug
