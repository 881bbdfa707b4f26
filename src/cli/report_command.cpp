#include <algorithm>
#include <cmath>
#include <filesystem>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "cli/output_file.hpp"
#include "cli/progress_line.hpp"
#include "cli/trace_output.hpp"
#include "trace/input.hpp"
#include "trace/report/page.hpp"

namespace snug::cli {
namespace {

void print_peaks(const Trace& trace, const reporting::Report& report) {
  fmt::print("\npeak live {:>12}\n\nPeak held, with unlimited room:\n",
             format_size(trace.peak_live));
  for (const reporting::StrategyReport& each : report.strategies) {
    print_size_row(name_of(each.fit.strategy), each.peak(), trace.peak_live,
                   meaning_of(each.fit.strategy));
  }
  if (!report.recorded) return;
  print_size_row(
      "recorded", report.recorded->held.peak, trace.peak_live,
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

constexpr std::size_t most_lines = 3;

// Empty if it has no stack.
std::string line_of(const Trace& trace, const reporting::Origin& origin) {
  if (origin.frame == reporting::no_frame) return "";
  return printable(short_name_of(trace.stacks.frames()[origin.frame]));
}

void print_largest_lines(const Trace& trace, const reporting::Census& census) {
  std::map<std::string, std::size_t> sums;
  for (const reporting::OriginShare& row : census.origins.rows) {
    if (row.origin.frame != reporting::no_frame)
      sums[line_of(trace, row.origin)] += row.tally.bytes;
  }
  std::vector<std::pair<std::string, std::size_t>> largest(std::min(sums.size(), most_lines));
  std::ranges::partial_sort_copy(sums, largest,
                                 [](const auto& a, const auto& b) { return a.second > b.second; });
  if (!largest.empty())
    fmt::print("\nThe lines that hold the most{}:\n", trace.state ? "" : " at the peak");
  for (const auto& [line, bytes] : largest) fmt::print("{:>12}  {}\n", format_size(bytes), line);
}

void print_growth(const Trace& trace, const reporting::Growth& growth) {
  if (growth.found == 0) return;
  const bool by_steps = growth.basis == reporting::GrowthBasis::steps;
  const auto size_of = [&](double rate) {
    const double bytes = std::min(rate * (by_steps ? 1 : 1000), static_cast<double>(max_bytes));
    return format_size(static_cast<std::size_t>(std::ceil(bytes)));
  };
  fmt::print("\nLive memory {} growing, by {} {}.\n", by_steps ? "keeps" : "seems to keep",
             size_of(growth.rate), by_steps ? "a step" : "in 1000 events");
  bool lacks_stacks = false;
  for (const reporting::Leak& leak :
       std::span(growth.leaks).first(std::min(growth.leaks.size(), most_lines))) {
    if (!leak.share) continue;
    const std::string line = line_of(trace, leak.share->origin);
    lacks_stacks = lacks_stacks || line.empty();
    if (!line.empty()) fmt::print("{:>12}  {}\n", "+" + size_of(leak.rate), line);
  }
  if (lacks_stacks) {
    print_paragraph(fmt::format("Buffers that grow have no call stack. {}",
                                reporting::how_to_get_stacks(trace)));
  }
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
  print_largest_lines(trace, report.at_peak);
  print_growth(trace, report.growth);
  if (report.verdict) print_verdict(*report.verdict);
  fmt::print("\nWrote {}\n", output);
  return exit_done;
}

}  // namespace snug::cli
