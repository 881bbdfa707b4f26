// All that the command has found out, and the ways to print it.
#pragma once

#include <vector>

#include "base/settings.hpp"
#include "cli/check/result.hpp"

namespace snug::cli::check {

namespace names {
inline constexpr const char* driver = "driver";
inline constexpr const char* start = "start";
inline constexpr const char* aliasing = "aliasing";
inline constexpr const char* spilling = "spilling";
inline constexpr const char* sharing = "sharing";

inline std::string stream_order(StrategyName strategy) {
  return fmt::format("stream order, {}", name_of(strategy));
}
inline std::string peer_access(StrategyName strategy) {
  return fmt::format("peer access, {}", name_of(strategy));
}
inline std::string adapter(std::string_view framework) {
  return fmt::format("{} adapter", framework);
}
}  // namespace names

inline constexpr std::array checked_strategies{StrategyName::segments, StrategyName::paged};

// Each by its module's name, and its own.
inline constexpr std::array<std::pair<const char*, const char*>, 3> frameworks{
    {{"torch", "PyTorch"}, {"cupy", "CuPy"}, {"numba", "Numba"}}};

using Facts = std::vector<std::pair<std::string, std::string>>;

struct Findings {
  std::string backend;  // Empty if none could be opened.
  Json devices =
      Json::array();  // As in the JSON output. One that did not start has only its index.
  std::vector<Result> results;
  Facts facts;
};

// Whether a feature is safe, on these devices.
struct Verdict {
  std::string feature;
  Outcome outcome = Outcome::unchecked;
  std::vector<int> devices;
};

std::vector<Verdict> verdicts_on(const Findings& findings);
// Passed only if all that applies has, and something does.
Outcome outcome_of_all(const Findings& findings);

void print_as_text(const Findings& findings);
void print_as_json(const Findings& findings);

}  // namespace snug::cli::check
