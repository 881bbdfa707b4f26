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

constexpr std::array<std::string_view, 4> strategy_names{"auto", "paged", "segments", "buffers"};

template <Amount Settings::* Field>
constexpr Key amount_key(std::string_view name) {
  return {name, [](Settings& s, std::string_view value) { s.*Field = Amount::parse(value); },
          [](const Settings& s) { return (s.*Field).text(); }};
}

bool parse_switch(std::string_view value) {
  const std::string word = lowercase(value);
  if (word == "on" || word == "1" || word == "true" || word == "yes") return true;
  if (word == "off" || word == "0" || word == "false" || word == "no") return false;
  fail(Cause::invalid_argument, "{} is neither 'on' nor 'off'", quote(value));
}

template <bool Settings::* Field>
constexpr Key switch_key(std::string_view name) {
  return {name, [](Settings& s, std::string_view value) { s.*Field = parse_switch(value); },
          [](const Settings& s) { return std::string(s.*Field ? "on" : "off"); }};
}

void read_memory_limit(Settings& settings, std::string_view value) {
  settings.memory_limit.reset();
  if (!equal_ignoring_case(value, "auto")) settings.memory_limit = Amount::parse(value);
}

std::string show_idle_reclaim(const Settings& settings) {
  const std::chrono::duration<double> time = settings.idle_reclaim;
  return time.count() == 0 ? "off" : fmt::format("{:g} s", time.count());
}

template <std::string Settings::* Field>
constexpr Key path_key(std::string_view name) {
  return {name,
          [](Settings& s, std::string_view value) {
            if (value.empty())
              fail(Cause::invalid_argument, "it needs the path of a file, or 'off'");
            s.*Field = equal_ignoring_case(value, "off") ? "" : value;
          },
          [](const Settings& s) { return (s.*Field).empty() ? "off" : s.*Field; }};
}

void read_spill(Settings& settings, std::string_view value) {
  settings.spill.reset();
  if (equal_ignoring_case(value, "off")) return;
  try {
    settings.spill = equal_ignoring_case(value, "auto") ? automatic_spill : Amount::parse(value);
  } catch (const Failure& failure) {
    fail(failure.cause(), "{}; or write 'auto' or 'off'", failure.what());
  }
  if (settings.spill == Amount(0)) settings.spill.reset();
}

std::string show_spill(const Settings& settings) {
  if (!settings.spill) return "off";
  return settings.spill == automatic_spill ? "auto" : settings.spill->text();
}

constexpr std::array keys{
    Key{"backend", [](Settings& s, std::string_view value) { s.backend = lowercase(value); },
        [](const Settings& s) { return s.backend; }},
    Key{"strategy", [](Settings& s, std::string_view value) { s.strategy = parse_strategy(value); },
        [](const Settings& s) { return std::string(name_of(s.strategy)); }},
    amount_key<&Settings::hard_limit>("hard_limit"),
    Key{"memory_limit", read_memory_limit,
        [](const Settings& s) { return s.memory_limit ? s.memory_limit->text() : "auto"; }},
    amount_key<&Settings::cache_limit>("cache_limit"),
    amount_key<&Settings::release_threshold>("release_threshold"),
    amount_key<&Settings::pinned_limit>("pinned_limit"),
    amount_key<&Settings::wired_limit>("wired_limit"),
    Key{"idle_reclaim",
        [](Settings& s, std::string_view value) { s.idle_reclaim = parse_duration(value); },
        show_idle_reclaim},
    path_key<&Settings::record>("record"),
    switch_key<&Settings::debug>("debug"),
    Key{"spill", read_spill, show_spill},
    switch_key<&Settings::neighbours>("neighbours"),
    switch_key<&Settings::stacks>("stacks"),
    path_key<&Settings::oom_dump>("oom_dump"),
    switch_key<&Settings::torch_memory_saver>("torch_memory_saver"),
};

// Keys of PYTORCH_CUDA_ALLOC_CONF, which is written in the same way.
void refuse_if_pytorchs(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> keys_of_pytorch{{
      {"expandable_segments", "leave it out, since snugalloc maps pages by default"},
      {"max_split_size_mb", "leave it out, since snugalloc maps pages by default"},
      {"roundup_power2_divisions", "leave it out, since snugalloc needs no size classes"},
      {"garbage_collection_threshold", "use memory_limit, as in memory_limit:80%"},
      {"per_process_memory_fraction", "use hard_limit, as in hard_limit:80%"},
  }};
  for (const auto& [key, advice] : keys_of_pytorch) {
    if (name != key) continue;
    fail(Cause::invalid_argument, "{} is a setting of PyTorch's own allocator; {}", quote(name),
         advice);
  }
}

void read_item(Settings& settings, std::string_view item) {
  const std::size_t colon = item.find(':');
  if (colon == std::string_view::npos) {
    fail(Cause::invalid_argument, "setting {} has no value; write key:value", quote(item));
  }
  const std::string name = lowercase(trimmed(item.substr(0, colon)));
  const auto* key = std::ranges::find(keys, name, &Key::name);
  if (key == keys.end()) {
    refuse_if_pytorchs(name);
    std::array<std::string_view, keys.size()> known;
    std::ranges::transform(keys, known.begin(), &Key::name);
    fail(Cause::invalid_argument, "unknown setting {}; {}", quote(name), offer(name, known));
  }
  try {
    key->read(settings, trimmed(item.substr(colon + 1)));
  } catch (const Failure& failure) {
    fail(failure.cause(), "setting {}: {}", name, failure.what());
  }
}

}  // namespace

Amount Amount::parse(std::string_view text) {
  return trimmed(text).ends_with('%') ? share(parse_percentage(text)) : parse_size(text);
}

std::string Amount::text() const {
  if (share_ > 0) return fmt::format("{:g}%", 100 * share_);
  return bytes_ == unlimited ? "unlimited" : format_size(bytes_);
}

StrategyName parse_strategy(std::string_view text) {
  const std::string name = lowercase(text);
  const auto* found = std::ranges::find(strategy_names, name);
  if (found == strategy_names.end()) {
    fail(Cause::invalid_argument, "there is no strategy {}; {}", quote(text),
         offer(name, strategy_names));
  }
  return static_cast<StrategyName>(found - strategy_names.begin());
}

const char* name_of(StrategyName strategy) {
  return strategy_names.at(static_cast<std::size_t>(strategy)).data();
}

Settings parse_settings(std::string_view text, Settings settings) {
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
    return parse_settings(text != nullptr ? text : "",
                          {.neighbours = std::getenv(neighbours_by_default) != nullptr});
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
