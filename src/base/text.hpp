#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace snug {

std::string_view trimmed(std::string_view text);
std::string lowercase(std::string_view text);
bool equal_ignoring_case(std::string_view a, std::string_view b);

// A user's text for a message: in quotes, shortened, with control characters escaped.
std::string quote(std::string_view text);

// "4096", "8GiB", "8 gb", "1.5G" or "unlimited". Every unit is a power of 1024.
std::size_t parse_size(std::string_view text);
std::string format_size(std::size_t bytes);

}  // namespace snug
