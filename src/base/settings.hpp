#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/units.hpp"

namespace snug {

// Limits apply to each device on its own.
struct Settings {
  std::string backend = "auto";
  std::size_t hard_limit = unlimited;
  std::size_t release_threshold = unlimited;
};

// Reads "key:value,key:value".
Settings parse_settings(std::string_view text);

// Reads SNUGALLOC_CONF.
Settings settings_from_environment();

// Every key with its value, for people to read.
std::vector<std::pair<std::string, std::string>> describe(const Settings& settings);

}  // namespace snug
