#include "cli/check/findings.hpp"

namespace snug::cli::check {

void print_as_json(const Findings& findings) {
  const auto or_null = [](std::optional<int> index) { return index ? Json(*index) : Json(); };
  Json all{{"version", SNUG_VERSION},
           {"outcome", outcome_of_all(findings)},
           {"backend", findings.backend.empty() ? Json() : Json(findings.backend)},
           {"devices", findings.devices},
           {"checks", Json::array()},
           {"features", Json::array()},
           {"system", Json::array()}};
  for (const Result& each : findings.results) {
    all["checks"].push_back({{"name", each.name},
                             {"device", or_null(each.device)},
                             {"peer", or_null(each.peer)},
                             {"outcome", each.outcome},
                             {"detail", each.detail},
                             {"output", each.output}});
  }
  for (const auto& [feature, outcome, devices] : verdicts_on(findings))
    all["features"].push_back({{"name", feature}, {"outcome", outcome}, {"devices", devices}});
  for (const auto& [name, value] : findings.facts)
    all["system"].push_back({{"name", name}, {"value", value}});
  print_json(all);
}

}  // namespace snug::cli::check
