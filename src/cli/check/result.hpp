#pragma once

#include <array>
#include <optional>
#include <stdexcept>

#include "cli/json.hpp"

namespace snug::cli::check {

// From the best to the worst.
enum class Outcome : std::uint8_t {
  passed,
  skipped,    // It does not apply here.
  unchecked,  // It applies, and something other than a fault was in the way.
  failed,
};

// NOLINTNEXTLINE(modernize-avoid-c-arrays, modernize-type-traits): the macro's own.
NLOHMANN_JSON_SERIALIZE_ENUM(Outcome, {{Outcome::passed, "passed"},
                                       {Outcome::skipped, "skipped"},
                                       {Outcome::unchecked, "unchecked"},
                                       {Outcome::failed, "failed"}})

// What one check is of.
struct Subject {
  std::string name;
  std::optional<int> device;
  std::optional<int> peer;  // Whose memory the device uses.
};

struct Result : Subject {
  Outcome outcome = Outcome::unchecked;
  std::string detail;
  std::string output;  // What its process printed meanwhile.
};

// Ends a check that does not pass.
class Stop : public std::runtime_error {
 public:
  template <typename... Args>
  Stop(Outcome why, fmt::format_string<Args...> format, Args&&... args)
      : runtime_error(fmt::format(format, std::forward<Args>(args)...)), outcome(why) {}

  Outcome outcome;
};

}  // namespace snug::cli::check
