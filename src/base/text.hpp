#pragma once

#include <chrono>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace snug {

std::string_view trimmed(std::string_view text);
std::string lowercase(std::string_view text);
bool equal_ignoring_case(std::string_view a, std::string_view b);

// A user's text for a message: in quotes, shortened, with control characters escaped.
std::string quote(std::string_view text);

// For an error about `word`: the nearest of the choices, and then all of them.
std::string offer(std::string_view word, std::span<const std::string_view> choices);

// "4096", "8GiB", "8 gb", "1.5G" or "unlimited". Every unit is a power of 1024.
std::size_t parse_size(std::string_view text);
std::string format_size(std::size_t bytes);

// "80%", as 0.8.
double parse_percentage(std::string_view text);

inline constexpr std::chrono::milliseconds max_duration = std::chrono::days(3650);

// "30s", "5 min", "1.5h" or "250ms". A bare number is seconds, and "off" is zero.
std::chrono::milliseconds parse_duration(std::string_view text);

}  // namespace snug
