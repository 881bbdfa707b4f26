// Other processes' messages, and the names of processes and files, are any bytes at all. This makes
// text of them.
#pragma once

#include <string>
#include <string_view>

namespace snug {

// UTF-8, with \xNN for each byte that is no part of a visible character, and \\ for a backslash.
// Different bytes give different texts.
std::string printable(std::string_view bytes);

// The rest take printable text.
std::string in_ascii(std::string_view text);
std::size_t columns_of(std::string_view text);
// As many whole characters as fit.
std::string_view first_columns(std::string_view text, std::size_t columns);

}  // namespace snug
