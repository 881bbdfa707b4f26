#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/units.hpp"

namespace snug {

// A number of bytes, or a share of a total that is not known yet.
class Amount {
 public:
  constexpr Amount(std::size_t bytes) : bytes_(bytes) {}
  static constexpr Amount share(double fraction) {
    Amount amount(0);
    amount.share_ = fraction;
    return amount;
  }
  // A size or a percentage.
  static Amount parse(std::string_view text);

  [[nodiscard]] std::size_t of(std::size_t total) const {
    return bytes_ + static_cast<std::size_t>(share_ * static_cast<double>(total));
  }
  [[nodiscard]] std::string text() const;
  bool operator==(const Amount&) const = default;

 private:
  std::size_t bytes_;
  double share_ = 0;
};

enum class StrategyName : std::uint8_t { automatic, paged, segments, buffers };

StrategyName parse_strategy(std::string_view text);
const char* name_of(StrategyName strategy);

// What `spill:auto` stands for, of the host's memory.
inline constexpr Amount automatic_spill = Amount::share(0.75);

// Limits apply to each heap on its own. docs/settings.md says what each means.
struct Settings {
  std::string backend = "auto";
  StrategyName strategy = StrategyName::automatic;
  Amount hard_limit = unlimited;
  std::optional<Amount> memory_limit;  // The default depends on backend and strategy.
  Amount cache_limit = unlimited;
  Amount release_threshold = unlimited;
  Amount pinned_limit = unlimited;
  Amount wired_limit = 0;
  std::chrono::milliseconds idle_reclaim{0};  // Zero is never.
  std::string record;                         // Where to. Empty for nowhere.
  bool debug = false;
  std::optional<Amount> spill;  // Empty for off.
  bool neighbours = false;
  bool stacks = false;
  std::string oom_dump;             // As `record`.
  bool torch_memory_saver = false;  // Only the Python package acts on it.
};

// Reads "key:value,key:value" over the settings given.
Settings parse_settings(std::string_view text, Settings settings = {});

// The variable by which `run` and `install` turn that setting on, unless it is given.
inline constexpr const char* neighbours_by_default = "SNUGALLOC_NEIGHBOURS_BY_DEFAULT";

// Reads SNUGALLOC_CONF.
Settings settings_from_environment();

// Every key with its value, for people to read.
std::vector<std::pair<std::string, std::string>> describe(const Settings& settings);

}  // namespace snug
