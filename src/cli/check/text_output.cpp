#include <fmt/ranges.h>

#include <map>
#include <sstream>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "cli/check/findings.hpp"

namespace snug::cli::check {
namespace {

const char* word_for(Outcome outcome, const std::array<const char*, 4>& words) {
  return words.at(static_cast<std::size_t>(outcome));
}

void print_result(const Result& result, const std::string& where = "") {
  fmt::print("  {:<9} {:<22}  {}{}{}\n",
             word_for(result.outcome, {"passed", "skipped", "unchecked", "FAILED"}), result.name,
             where, result.outcome == Outcome::unchecked ? "could not be checked: " : "",
             printable(result.detail));
  std::istringstream lines(result.outcome != Outcome::passed ? result.output : "");
  for (std::string line; std::getline(lines, line);) fmt::print("{:12}| {}\n", "", printable(line));
}

void print_device(const Findings& findings, const Json& device) {
  const int index = device.at("index");
  const auto text_of = [&](const char* key) {
    return printable(device.at(key).get<std::string>());
  };
  fmt::print("\n{}:{}", findings.backend, index);
  if (device.contains("name")) {
    fmt::print("  {}, {} free of {}\n  By default {}: {}", text_of("name"),
               format_size(device.at("free_bytes")), format_size(device.at("total_bytes")),
               text_of("strategy"), text_of("strategy_reason"));
  }
  fmt::print("\n");
  for (const Result& each : findings.results) {
    if (each.device == index && !each.peer) print_result(each);
  }
}

// Eight GPUs make 56 pairs, so those with the same result share a line.
void print_pairs(const Findings& findings) {
  using Key = std::tuple<std::string, Outcome, std::string, std::string>;
  std::map<Key, std::vector<std::string>> groups;
  std::map<std::string, std::size_t> totals;
  for (const Result& each : findings.results) {
    if (!each.device || !each.peer) continue;
    groups[{each.name, each.outcome, each.detail, each.output}].push_back(
        fmt::format("{}>{}", *each.device, *each.peer));
    ++totals[each.name];
  }
  if (!groups.empty()) fmt::print("\nPairs of devices\n");
  for (const auto& [key, pairs] : groups) {
    const auto& [name, outcome, detail, output] = key;
    print_result({{name, {}, {}}, outcome, detail, output},
                 pairs.size() == totals[name] ? fmt::format("all {} ways: ", pairs.size())
                                              : fmt::format("{}: ", fmt::join(pairs, " ")));
  }
}

void print_verdicts(const Findings& findings) {
  const auto by_copies = [&](int index) {
    return std::ranges::any_of(findings.devices, [&](const Json& device) {
      return device.at("index") == index && device.value("verified_by", "") == "copies";
    });
  };
  fmt::print("\nSafe to use here\n");
  for (const auto& [feature, outcome, devices] : verdicts_on(findings)) {
    const bool only_some = !devices.empty() && devices.size() < findings.devices.size();
    const bool hedged = outcome == Outcome::passed && std::ranges::any_of(devices, by_copies);
    fmt::print("  {:<9} {}{}{}\n", word_for(outcome, {"yes", "n/a", "unknown", "NO"}), feature,
               only_some ? fmt::format(", on device {}", fmt::join(devices, ", ")) : "",
               hedged ? " (verified by copies, not by kernels)" : "");
  }
}

void print_total(const Findings& findings) {
  const auto count = [&](Outcome outcome) {
    return std::ranges::count(findings.results, outcome, &Result::outcome);
  };
  const bool any_verified = std::ranges::any_of(findings.results, [](const Result& each) {
    return each.outcome == Outcome::passed && each.name != names::driver;
  });
  const char* open = any_verified ? "Not all could be checked" : "Nothing could be checked";
  fmt::print("\n{}: {} passed, {} failed, {} skipped, {} unchecked.\n",
             word_for(outcome_of_all(findings), {"All good", "", open, "FAILED"}),
             count(Outcome::passed), count(Outcome::failed), count(Outcome::skipped),
             count(Outcome::unchecked));
}

}  // namespace

void print_as_text(const Findings& findings) {
  fmt::print("For a bug report, send all of this\n");
  for (const auto& [name, value] : findings.facts)
    fmt::print("  {:<17} {}\n", printable(name), printable(value));
  for (const Json& device : findings.devices) print_device(findings, device);
  print_pairs(findings);
  fmt::print("\nSoftware\n");
  for (const Result& each : findings.results) {
    if (!each.device) print_result(each);
  }
  print_verdicts(findings);
  print_total(findings);
}

}  // namespace snug::cli::check
