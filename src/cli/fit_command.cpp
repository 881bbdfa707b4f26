#include <algorithm>

#include "base/text.hpp"
#include "cli/progress_line.hpp"
#include "cli/trace_output.hpp"
#include "trace/fit_all.hpp"

namespace snug::cli {
namespace {

std::vector<Fit> strategies_to_fit(const std::optional<std::string>& name) {
  if (!name) return every_strategy();
  return {{parse_contender(*name)}};
}

void print_fits(const Trace& trace, const std::vector<Fit>& fits) {
  print_source(trace);
  fmt::print("\npeak live {:>12}\n", format_size(trace.peak_live));
  if (const std::optional<std::size_t> held = trace.peak_held()) {
    print_size_row("peak held", held, trace.peak_live, "as recorded");
  }
  if (const std::size_t spilled = trace.peak_spilled(); spilled > 0) {
    print_size_row("spilled", spilled, trace.peak_live, "as recorded, at most");
  }
  fmt::print("\nThe least memory in which it completes{}:\n",
             trace.failures.empty() ? "" : ", without what failed");
  for (const auto& [strategy, bytes] : fits) {
    print_size_row(name_of(strategy), bytes, trace.peak_live, meaning_of(strategy));
  }
}

}  // namespace

int run_fit(const TraceOptions& source, const std::optional<std::string>& strategy, bool json) {
  std::vector<Fit> fits = strategies_to_fit(strategy);
  const Trace trace = open_trace(source);
  const std::optional<Verdict> verdict = fit_and_judge(trace, fits, ProgressLine().callback());
  if (json) {
    Json object{{"allocations", trace.allocations}, {"peak_live_bytes", trace.peak_live}};
    for (const Fit& fit : fits) object["least_bytes"][name_of(fit.strategy)] = or_null(fit.bytes);
    object["verdict"] = verdict ? to_json(*verdict) : Json();
    add_source(object, trace);
    print_json(object);
  } else {
    print_fits(trace, fits);
    if (verdict) print_verdict(*verdict);
  }
  const auto completes = [](const Fit& fit) { return fit.bytes.has_value(); };
  return std::ranges::any_of(fits, completes) ? exit_done : exit_out_of_memory;
}

}  // namespace snug::cli
