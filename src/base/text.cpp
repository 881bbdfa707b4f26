#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>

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
  if (prefix == std::string_view::npos || !(unit.empty() || unit == "b" || unit == "ib")) return {};
  return 10 * static_cast<int>(prefix + 1);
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

std::size_t parse_size(std::string_view text) {
  const std::string lower = lowercase(trimmed(text));
  if (lower == "unlimited") return unlimited;
  const char* end = lower.data() + lower.size();
  double number = 0;
  const auto [rest, error] = std::from_chars(lower.data(), end, number, std::chars_format::fixed);
  const std::optional<int> exponent = unit_exponent(trimmed({rest, end}));
  if (error != std::errc() || !exponent || !(number >= 0) ||
      (*exponent == 0 && number != std::floor(number))) {
    fail(Cause::invalid_argument, "{} is not a size; write it like 4096, 512MiB or 1.5G",
         quote(text));
  }
  const double bytes = std::ldexp(number, *exponent);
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

}  // namespace snug
