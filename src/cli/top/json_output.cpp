#include "cli/json.hpp"
#include "cli/top/outputs.hpp"

namespace snug::cli::top {
namespace {

Json or_null(const std::optional<std::uint64_t>& number) {
  return number ? Json(*number) : Json();
}

Json or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

Json json_of(const Portions& portions) {
  Json list = Json::array();
  for (const auto& [name, portion] : portions)
    list.push_back({{"name", name}, {"bytes", portion.bytes}});
  return list;
}

Json json_of(const Process& process) {
  Json entry{{"pid", process.pid != 0 ? Json(process.pid) : Json()},
             {"name", or_null(process.name)},
             {"command", or_null(process.command)},
             {"state", process.state_name()},
             {"driver_bytes", or_null(process.by_driver)},
             {"unaccounted_bytes", or_null(process.unaccounted())}};
  for (const FigureName& figure : figure_names) {
    entry[std::string(figure.key)] =
        process.has_figures() ? Json(process.figures.*figure.member) : Json();
  }
  entry["recording"] = process.has_figures() ? Json(process.is_recording) : Json();
  entry["tags"] = Json::array();
  for (const auto& [name, tag] : process.tags) {
    entry["tags"].push_back(
        {{"name", name}, {"bytes", tag.bytes}, {"sleeping_bytes", tag.sleeping}});
  }
  entry["libraries"] = json_of(process.libraries);
  entry["lines"] = json_of(process.lines);
  return entry;
}

}  // namespace

void print_as_json(const Survey& survey) {
  Json devices = Json::array();
  for (const Device& device : survey.devices) {
    Json processes = Json::array();
    for (const Process& process : device.processes) processes.push_back(json_of(process));
    devices.push_back({{"id", or_null(device.id)},
                       {"name", or_null(device.name)},
                       {"total_bytes", or_null(device.total)},
                       {"used_bytes", or_null(device.used)},
                       {"unaccounted_bytes", or_null(device.unaccounted())},
                       {"processes", processes}});
  }
  print_json({{"devices", devices}, {"warnings", survey.warnings}});
}

}  // namespace snug::cli::top
