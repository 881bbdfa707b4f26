#include <map>
#include <set>

#include "cli/check/findings.hpp"

namespace snug::cli::check {
namespace {

// A feature is no safer than what it is built on.
struct Basis {
  std::string feature;
  std::string check;
  std::vector<std::string> beneath;  // These may have been skipped.
};

std::vector<Basis> bases() {
  using enum StrategyName;
  const std::vector<std::string> plain{name_of(segments), names::stream_order(segments)};
  const std::vector<std::string> pages{name_of(paged), names::stream_order(paged), names::aliasing};
  return {{"strategy:segments", name_of(segments), plain},
          {"strategy:paged", name_of(paged), pages},
          {"spilling", names::spilling, pages},
          {"sharing between processes", names::sharing, pages},
          {"peer access with segments", names::peer_access(segments), plain},
          {"peer access with paged", names::peer_access(paged), pages}};
}

// Empty if the check was not planned. Of a device's peers, only those that it can reach count.
std::optional<Outcome> worst_of(const Findings& findings, const std::string& check,
                                std::optional<int> device) {
  std::set<Outcome> seen;
  for (const Result& each : findings.results) {
    if (each.name == check && each.device == device) seen.insert(each.outcome);
  }
  if (seen.size() > 1) seen.erase(Outcome::skipped);
  return seen.empty() ? std::nullopt : std::optional(*seen.rbegin());
}

std::optional<Outcome> judge(const Findings& findings, const Basis& basis,
                             std::optional<int> device) {
  std::optional<Outcome> outcome = worst_of(findings, basis.check, device);
  if (!outcome || outcome == Outcome::skipped) return outcome;
  for (const std::string& check : basis.beneath) {
    const std::optional<Outcome> lower = worst_of(findings, check, device);
    if (lower != Outcome::skipped) outcome = std::max(outcome, lower);
  }
  return outcome;
}

// What a job with default settings gets: a failure on any device, or else the best of them.
Outcome of_default_strategy(const Findings& findings) {
  std::set<Outcome> seen{Outcome::unchecked};
  for (const Json& device : findings.devices) {
    for (const Basis& basis : bases()) {
      if (basis.check == device.value("strategy", ""))
        seen.insert(
            judge(findings, basis, device.at("index").get<int>()).value_or(Outcome::unchecked));
    }
  }
  if (seen.contains(Outcome::failed)) return Outcome::failed;
  return seen.contains(Outcome::passed) ? Outcome::passed : Outcome::unchecked;
}

}  // namespace

std::vector<Verdict> verdicts_on(const Findings& findings) {
  std::vector<Verdict> verdicts;
  for (const Basis& basis : bases()) {
    std::map<Outcome, std::vector<int>> devices;
    for (const Json& device : findings.devices) {
      const int index = device.at("index");
      if (const auto outcome = judge(findings, basis, index)) devices[*outcome].push_back(index);
    }
    for (const auto& [outcome, some] : devices) verdicts.push_back({basis.feature, outcome, some});
  }
  for (const auto& [module, name] : frameworks) {
    const auto own = worst_of(findings, names::adapter(name), {}).value_or(Outcome::unchecked);
    const Outcome beneath = own == Outcome::skipped ? own : of_default_strategy(findings);
    verdicts.push_back({names::adapter(name), std::max(own, beneath), {}});
  }
  return verdicts;
}

Outcome outcome_of_all(const Findings& findings) {
  const auto any = [&](Outcome outcome) {
    return std::ranges::count(findings.results, outcome, &Result::outcome) > 0;
  };
  if (any(Outcome::failed)) return Outcome::failed;
  return any(Outcome::passed) && !any(Outcome::unchecked) ? Outcome::passed : Outcome::unchecked;
}

}  // namespace snug::cli::check
