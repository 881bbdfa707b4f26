#include <fmt/format.h>

#include "cli/top/outputs.hpp"

namespace snug::cli::top {
namespace {

// Printable text has no line end.
std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char c : value) {
    if (c == '"' || c == '\\') text += '\\';
    text += c;
  }
  return text + '"';
}

// The format wants each metric's series together, and none of them twice.
class Metrics {
 public:
  // Processes whose pids are unknown have the same labels, and are added up.
  void add(const std::string& name, std::string_view help, const std::string& labels,
           std::optional<std::uint64_t> value) {
    if (!value) return;
    Metric& metric = metrics_[name];
    metric.help = help;
    metric.series[labels] += *value;
  }

  void print() const {
    for (const auto& [name, metric] : metrics_) {
      fmt::print("# HELP snugalloc_{0} {1}\n# TYPE snugalloc_{0} {2}\n", name, metric.help,
                 name.ends_with("_total") ? "counter" : "gauge");
      for (const auto& [labels, value] : metric.series)
        fmt::print("snugalloc_{}{{{}}} {}\n", name, labels, value);
    }
  }

 private:
  struct Metric {
    std::string_view help;
    std::map<std::string, std::uint64_t> series;
  };

  std::map<std::string, Metric> metrics_;
};

void add_process(const Process& process, const std::string& device, Metrics& metrics) {
  const std::string labels =
      device + "," + label("pid", process.pid != 0 ? std::to_string(process.pid) : "");
  metrics.add("process_info", "A process on a device.",
              fmt::format("{},{},{}", labels, label("name", process.name),
                          label("state", process.state_name())),
              1);
  metrics.add("process_driver_bytes", "Used by the process, as the driver counts it.", labels,
              process.by_driver);
  metrics.add("process_unaccounted_bytes", "The driver's figure, less held and outside memory.",
              labels, process.unaccounted());
  if (!process.has_figures()) return;
  for (const FigureName& figure : figure_names) {
    metrics.add(fmt::format("process_{}{}", figure.key, figure.only_grows ? "_total" : ""),
                figure.help, labels, process.figures.*figure.member);
  }
  for (const auto& [name, tag] : process.tags) {
    const std::string tagged = labels + "," + label("tag", name);
    metrics.add("tag_bytes", "In the buffers of pools with this tag.", tagged, tag.bytes);
    metrics.add("tag_sleeping_bytes", "In those of them that are asleep.", tagged, tag.sleeping);
  }
  for (const auto& [name, library] : process.libraries) {
    metrics.add("library_bytes", "Taken from the driver by this library, outside the heap.",
                labels + "," + label("library", name), library.bytes);
  }
  for (const auto& [name, line] : process.lines) {
    metrics.add("line_bytes", "Live, and allocated by this line of the program.",
                labels + "," + label("line", name), line.bytes);
  }
}

}  // namespace

void print_as_metrics(const Survey& survey) {
  Metrics metrics;
  for (const Device& device : survey.devices) {
    const std::string labels = label("device", device.id);
    metrics.add("device_info", "A device.", labels + "," + label("name", device.name), 1);
    metrics.add("device_total_bytes", "The device's memory.", labels, device.total);
    metrics.add("device_used_bytes", "Used, as the driver counts it.", labels, device.used);
    metrics.add("device_unaccounted_bytes", "Used, and in no process's figures.", labels,
                device.unaccounted());
    for (const Process& process : device.processes) add_process(process, labels, metrics);
  }
  metrics.print();
}

}  // namespace snug::cli::top
