#include "cli/trace_output.hpp"

#include "base/text.hpp"
#include "cli/progress_line.hpp"
#include "trace/read.hpp"

namespace snug::cli {

void print_paragraph(std::string_view text) {
  constexpr std::size_t width = 80;
  while (text.size() > width) {
    const std::size_t end = text.rfind(' ', width);
    if (end == std::string_view::npos) break;
    fmt::print("{}\n", text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  fmt::print("{}\n", text);
}

Trace open_trace(const TraceOptions& options) {
  std::optional<TraceDevice> device;
  if (options.device) device = TraceDevice::parse(*options.device);
  Trace trace = read_trace(options.file, device, ProgressLine().callback());
  for (const std::string& warning : trace.warnings) {
    fmt::print(stderr, "snugalloc: warning: {}: {}\n", name_of_input(options.file), warning);
  }
  return trace;
}

void print_source(const Trace& trace) {
  fmt::print("{}, device {}, {}\n", trace.format_name, trace.device.name(),
             trace.state ? "with no history" : fmt::format("{} allocations", trace.allocations));
  if (trace.device_is_default) {
    std::string all;
    for (const auto& [device, allocations, failures] : trace.devices) {
      all +=
          fmt::format("{}{} ({} allocations)", all.empty() ? "" : ", ", device.name(), allocations);
    }
    print_paragraph(fmt::format("That is the busiest device. --device chooses among {}.", all));
  }
  if (trace.live_before > 0 && !trace.state) {
    fmt::print("{} was live before recording began, and counts as live.\n",
               format_size(trace.live_before));
  }
}

void add_source(Json& object, const Trace& trace) {
  object["format"] = trace.format;
  object["device"] = trace.device.index;
  object["device_kind"] = trace.device.kind;
  object["device_chosen_as_busiest"] = trace.device_is_default;
  Json& devices = object["devices"] = Json::array();
  for (const auto& [device, allocations, failures] : trace.devices) {
    devices.push_back({{"name", device.name()},
                       {"kind", device.kind},
                       {"index", device.index},
                       {"allocations", allocations},
                       {"failed_requests", failures}});
  }
  object["live_bytes_before_trace"] = trace.live_before;
  object["peak_live_bytes_in_trace"] = trace.peak_live_in_trace;
  object["failed_requests"] = trace.failures.size();
  object["warnings"] = trace.warnings;
}

void print_verdict(const Verdict& verdict) {
  fmt::print("\nThe recorded job ran out of memory.\n");
  print_paragraph(verdict.headline);
  print_paragraph(verdict.explanation);
}

Json to_json(const Verdict& verdict) {
  const FailedRequest& failure = verdict.failure;
  return {{"blame", name_of(verdict.blame)},
          {"would_fit", or_null(verdict.would_fit)},
          {"requested_bytes", failure.request.size},
          {"live_bytes", failure.live},
          {"held_bytes", or_null(failure.held)},
          {"device_free_bytes", or_null(failure.device_free)},
          {"needs_bytes", or_null(verdict.needs)},
          {"text", verdict.headline + " " + verdict.explanation}};
}

std::string times_live(std::size_t bytes, std::size_t live) {
  if (live == 0) return "";
  return fmt::format("  ({:.3f} x live)", static_cast<double>(bytes) / static_cast<double>(live));
}

void print_size_row(const char* name, std::optional<std::size_t> bytes, std::size_t live,
                    const char* meaning) {
  fmt::print("{:<10} {:>11}{}  {}\n", name, bytes ? format_size(*bytes) : "no device",
             bytes ? times_live(*bytes, live) : "", meaning);
}

}  // namespace snug::cli
