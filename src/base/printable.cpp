#include "base/printable.hpp"

#include <fmt/format.h>

#include <clocale>
#include <cwchar>
#include <cwctype>

namespace snug {
namespace {

struct Character {
  std::size_t bytes = 1;
  int columns = -1;  // Negative unless it is visible.
};

// By the C library's tables for UTF-8, whatever the user's locale is.
Character first_character(std::string_view text) {
  if (text[0] >= ' ' && text[0] <= '~') return {1, 1};
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (utf8 == nullptr) return {};
  const locale_t before = uselocale(utf8);
  Character character;
  wchar_t code = 0;
  std::mbstate_t state{};
  const std::size_t size = std::mbrtowc(&code, text.data(), text.size(), &state);
  if (size > 0 && size <= text.size()) {
    // What has no width is an accent, or else steers the text, as the bidirectional controls do.
    const int columns = wcwidth(code);
    if (columns != 0 || std::iswctype(static_cast<wint_t>(code), std::wctype("combining")) != 0)
      character = {size, columns};
  }
  uselocale(before);
  return character;
}

std::string in_hex(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) text += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
  return text;
}

}  // namespace

std::string printable(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const auto [size, columns] = first_character(bytes);
    if (bytes[0] == '\\') text += '\\';
    text += columns < 0 ? in_hex(bytes.substr(0, size)) : bytes.substr(0, size);
    bytes.remove_prefix(size);
  }
  return text;
}

std::string in_ascii(std::string_view text) {
  std::string ascii;
  for (const char& byte : text)
    ascii += static_cast<unsigned char>(byte) > '~' ? in_hex({&byte, 1}) : std::string(1, byte);
  return ascii;
}

std::size_t columns_of(std::string_view text) {
  std::size_t total = 0;
  while (!text.empty()) {
    const auto [size, columns] = first_character(text);
    total += static_cast<std::size_t>(std::abs(columns));
    text.remove_prefix(size);
  }
  return total;
}

std::string_view first_columns(std::string_view text, std::size_t columns) {
  std::size_t end = 0;
  for (std::size_t used = 0; end < text.size();) {
    const Character next = first_character(text.substr(end));
    used += static_cast<std::size_t>(std::abs(next.columns));
    if (used > columns) break;
    end += next.bytes;
  }
  return text.substr(0, end);
}

}  // namespace snug
