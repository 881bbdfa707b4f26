#include <algorithm>
#include <cmath>
#include <filesystem>

#include "base/text.hpp"
#include "cli/output_file.hpp"
#include "cli/progress_line.hpp"
#include "cli/trace_output.hpp"
#include "trace/input.hpp"
#include "trace/report/page.hpp"

namespace snug::cli {
namespace {

void print_peaks(const Trace& trace, const reporting::Report& report) {
  const auto print_row = [&](const char* name, const std::optional<reporting::Holding>& holding,
                             const char* meaning) {
    print_size_row(name, holding ? std::optional(holding->held.peak) : std::nullopt,
                   trace.peak_live, meaning);
  };
  fmt::print("\npeak live {:>12}\n\nPeak held, with unlimited room:\n",
             format_size(trace.peak_live));
  for (const auto& [fit, holding] : report.strategies) {
    print_row(name_of(fit.strategy), holding, meaning_of(fit.strategy));
  }
  if (!report.recorded) return;
  print_row(
      "recorded", report.recorded,
      report.spilling ? "by the job, with what it spilled" : "by the job, in the room it had");
}

void print_state(const Trace& trace, const Overhead& parts) {
  fmt::print("\n");
  print_size_row("live", trace.peak_live, 0, "at this one moment");
  print_size_row("held", trace.peak_held(), 0, "by the job");
  print_size_row("holes", parts.holes, 0, "lost to fragmentation");
  print_size_row("idle", parts.idle, 0, "cache that can be given back");
}

void print_spilling(const reporting::SpillFigures& whole) {
  fmt::print("\nThe job spilled up to {} to the host.\n", format_size(whole.peak));
  if (whole.moves == 0) return;
  fmt::print("Its moves, {} in all, copied {} to the device and {} to the host.\n", whole.moves,
             format_size(whole.moved.in), format_size(whole.moved.out));
}

void print_growth(const reporting::Growth& growth) {
  if (growth.found == 0) return;
  const bool by_steps = growth.basis == reporting::GrowthBasis::steps;
  const double bytes =
      std::min(growth.rate * (by_steps ? 1 : 1000), static_cast<double>(max_bytes));
  fmt::print("\nLive memory {} growing, by {} {}.\n", by_steps ? "keeps" : "seems to keep",
             format_size(static_cast<std::size_t>(std::ceil(bytes))),
             by_steps ? "a step" : "in 1000 events");
}

}  // namespace

int run_report(const TraceOptions& source, const std::string& output) {
  OutputFile file(output, source.file == standard_input ? "/dev/stdin" : source.file);
  const Trace trace = open_trace(source);
  const reporting::Report report = reporting::analyse(trace, ProgressLine().callback());
  // A page gets passed around, so it does not tell where the file lay.
  const std::string name = std::filesystem::path(name_of_input(source.file)).filename();
  file.write(reporting::render_page(trace, report, name));

  print_source(trace);
  trace.state ? print_state(trace, *trace.state) : print_peaks(trace, report);
  if (report.spilling) print_spilling(report.spilling->whole);
  print_growth(report.growth);
  if (report.verdict) print_verdict(*report.verdict);
  fmt::print("\nWrote {}\n", output);
  return exit_done;
}

}  // namespace snug::cli
