#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>
#include <string_view>

namespace snug {

// With `with_stack=True`, several PyTorch releases write a Python function's name into the JSON as
// it is: with backslashes, quotes, or bytes that are no UTF-8. Given what follows the key "name",
// this makes the string valid in place. False if it was valid, or its end cannot be told.
inline bool mend_name(std::span<char> bytes) {
  const std::string_view text(bytes.data(), bytes.size());
  const auto after_blanks = [&](std::size_t at) { return text.find_first_not_of(" \t\r\n", at); };
  const auto is = [&](std::size_t at, char c) { return at < text.size() && text[at] == c; };
  const std::size_t open = text.find_first_not_of(": ");
  if (!is(open, '"')) return false;

  // The string ends at a quote before the end of the event, or before the next key.
  std::size_t close = open;
  for (;;) {
    close = text.find('"', close + 1);
    if (close == std::string_view::npos) return false;
    const std::size_t next = after_blanks(close + 1);
    if (is(next, '}') || (is(next, ',') && is(after_blanks(next + 1), '"'))) break;
  }
  const auto is_doubtful = [](char c) { return c < ' ' || c > '~' || c == '\\' || c == '"'; };
  const std::span<char> name = bytes.subspan(open + 1, close - open - 1);
  if (std::ranges::none_of(name, is_doubtful)) return false;
  // The quote that was taken for the end may be an escaped one.
  if (!name.empty() && name.back() == '\\') return false;
  if (nlohmann::json::accept(&text[open], &text[close] + 1)) return false;
  for (char& c : name) {
    if (is_doubtful(c)) c = c == '\\' ? '/' : '?';
  }
  return true;
}

}  // namespace snug
