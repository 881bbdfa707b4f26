#include "base/settings.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/error.hpp"
#include "base/text.hpp"

namespace snug {
namespace {

struct Key {
  std::string_view name;
  void (*read)(Settings&, std::string_view);
  std::string (*show)(const Settings&);
};

template <std::size_t Settings::* Field>
constexpr Key size_key(std::string_view name) {
  return {name, [](Settings& s, std::string_view value) { s.*Field = parse_size(value); },
          [](const Settings& s) {
            return s.*Field == unlimited ? std::string("unlimited") : format_size(s.*Field);
          }};
}

constexpr std::array keys{
    Key{"backend", [](Settings& s, std::string_view value) { s.backend = lowercase(value); },
        [](const Settings& s) { return s.backend; }},
    size_key<&Settings::hard_limit>("hard_limit"),
    size_key<&Settings::release_threshold>("release_threshold"),
};

void read_item(Settings& settings, std::string_view item) {
  const std::size_t colon = item.find(':');
  if (colon == std::string_view::npos) {
    fail(Cause::invalid_argument, "setting {} has no value; write key:value", quote(item));
  }
  const std::string name = lowercase(trimmed(item.substr(0, colon)));
  const auto* key = std::ranges::find(keys, name, &Key::name);
  if (key == keys.end()) {
    std::string known;
    for (const Key& each : keys) known += fmt::format("{}{}", known.empty() ? "" : ", ", each.name);
    fail(Cause::invalid_argument, "unknown setting {}; the settings are {}", quote(name), known);
  }
  try {
    key->read(settings, trimmed(item.substr(colon + 1)));
  } catch (const Failure& failure) {
    fail(failure.cause(), "setting {}: {}", name, failure.what());
  }
}

}  // namespace

Settings parse_settings(std::string_view text) {
  Settings settings;
  while (!text.empty()) {
    const std::string_view item = text.substr(0, text.find(','));
    text.remove_prefix(std::min(item.size() + 1, text.size()));
    if (!trimmed(item).empty()) read_item(settings, trimmed(item));
  }
  return settings;
}

Settings settings_from_environment() {
  const char* text = std::getenv("SNUGALLOC_CONF");
  try {
    return parse_settings(text != nullptr ? text : "");
  } catch (const Failure& failure) {
    fail(failure.cause(), "SNUGALLOC_CONF: {}", failure.what());
  }
}

std::vector<std::pair<std::string, std::string>> describe(const Settings& settings) {
  std::vector<std::pair<std::string, std::string>> rows;
  rows.reserve(keys.size());
  for (const Key& key : keys) rows.emplace_back(key.name, key.show(settings));
  return rows;
}

}  // namespace snug
