#include "base/text.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>
#include <optional>
#include <vector>

#include "base/error.hpp"
#include "base/units.hpp"

namespace snug {
namespace {

char to_lower(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

// The power of two that a lowercase unit stands for.
std::optional<int> unit_exponent(std::string_view unit) {
  if (unit.empty() || unit == "b") return 0;
  const std::size_t prefix = std::string_view("kmgtp").find(unit.front());
  unit.remove_prefix(1);
  if (unit.starts_with('i')) unit.remove_prefix(1);
  if (prefix == std::string_view::npos || !(unit.empty() || unit == "b")) return {};
  return 10 * static_cast<int>(prefix + 1);
}

struct Quantity {
  double number = 0;
  std::string unit;  // Lowercase.
};

std::optional<Quantity> split_quantity(std::string_view text) {
  const std::string lower = lowercase(trimmed(text));
  const char* end = lower.data() + lower.size();
  double number = 0;
  const auto [rest, error] = std::from_chars(lower.data(), end, number, std::chars_format::fixed);
  if (error != std::errc() || !(number >= 0)) return {};
  return Quantity{number, std::string(trimmed({rest, end}))};
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == b[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  const auto blank = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  while (!text.empty() && blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && blank(text.back())) text.remove_suffix(1);
  return text;
}

std::string lowercase(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), to_lower);
  return result;
}

bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, to_lower, to_lower);
}

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 60;
  std::string result = "'";
  for (const char c : text.substr(0, longest)) {
    const auto byte = static_cast<unsigned char>(c);
    result += byte < ' ' || byte > '~' ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
  }
  return result + (text.size() > longest ? "...'" : "'");
}

std::string offer(std::string_view word, std::span<const std::string_view> choices) {
  // A part of a name is nearer to it than any misspelling.
  const auto distance = [&](std::string_view choice) {
    return std::pair(choice.find(word) == std::string_view::npos, edit_distance(word, choice));
  };
  return fmt::format("did you mean {}? Choose {}", std::ranges::min(choices, {}, distance),
                     fmt::join(choices, ", "));
}

std::size_t parse_size(std::string_view text) {
  if (equal_ignoring_case(trimmed(text), "unlimited")) return unlimited;
  const std::optional<Quantity> size = split_quantity(text);
  const std::optional<int> exponent = size ? unit_exponent(size->unit) : std::nullopt;
  if (!size || !exponent || (*exponent == 0 && size->number != std::floor(size->number))) {
    fail(Cause::invalid_argument, "{} is not a size; write it like 4096, 512MiB or 1.5G",
         quote(text));
  }
  const double bytes = std::ldexp(size->number, *exponent);
  if (bytes > static_cast<double>(max_bytes)) {
    fail(Cause::invalid_argument, "{} is above the largest size, {}", quote(text),
         format_size(max_bytes));
  }
  return static_cast<std::size_t>(bytes);
}

std::string format_size(std::size_t bytes) {
  if (bytes < kib) return fmt::format("{} B", bytes);
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double value = static_cast<double>(bytes) / kib;
  std::size_t unit = 0;
  for (; value >= kib; ++unit) value /= kib;
  return fmt::format("{:.2f} {}", value, units.at(unit));
}

double parse_percentage(std::string_view text) {
  const std::optional<Quantity> share = split_quantity(text);
  if (!share || share->unit != "%" || share->number > 100) {
    fail(Cause::invalid_argument, "{} is not a percentage from 0% to 100%", quote(text));
  }
  return share->number / 100;
}

std::chrono::milliseconds parse_duration(std::string_view text) {
  using Unit = std::pair<std::string_view, double>;
  constexpr std::array<Unit, 7> units{
      {{"ms", 1}, {"", 1e3}, {"s", 1e3}, {"sec", 1e3}, {"m", 6e4}, {"min", 6e4}, {"h", 36e5}}};
  if (equal_ignoring_case(trimmed(text), "off")) return {};
  if (const std::optional<Quantity> time = split_quantity(text)) {
    for (const auto& [name, factor] : units) {
      const double count = std::ceil(time->number * factor);
      if (name != time->unit || count > static_cast<double>(max_duration.count())) continue;
      return std::chrono::milliseconds(static_cast<std::int64_t>(count));
    }
  }
  fail(Cause::invalid_argument,
       "{} is not a time of up to ten years; write it like 30s, 5min or off", quote(text));
}

}  // namespace snug
