#pragma once

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>

#include "base/text.hpp"
#include "trace/input.hpp"
#include "trace/limits.hpp"

namespace snug {

// Reads a pickle's opcodes and their arguments. Errors give the position of the opcode.
class PickleOpcodes {
 public:
  explicit PickleOpcodes(Input& input) : input_(input) {}

  std::uint8_t next_opcode() {
    at_ = input_.offset();
    return fixed<std::uint8_t>();
  }
  [[nodiscard]] std::size_t position() const { return at_; }

  std::string_view bytes(std::size_t count) {
    if (count > limits::string_bytes) [[unlikely]] {
      input_.reject_at(at_, "a value of {} passes the limit of {}; is the pickle corrupt?",
                       format_size(count), format_size(limits::string_bytes));
    }
    const std::string_view next = input_.peek(count);
    if (next.size() < count) [[unlikely]] {
      input_.reject_at(input_.offset() + next.size(), "the pickle is cut short here");
    }
    input_.skip(count);
    return next.substr(0, count);
  }

  template <typename Integer>
  Integer fixed() {
    static_assert(std::endian::native == std::endian::little);
    Integer value = 0;
    std::memcpy(&value, &bytes(sizeof value).front(), sizeof value);
    return value;
  }

  std::string_view line() {
    for (std::size_t length = 0;;) {
      const std::string_view next = input_.peek(length + 1);
      const std::size_t end = next.find('\n', length);
      if (end != std::string_view::npos) return bytes(end + 1).substr(0, end);
      if (next.size() == length || length > limits::string_bytes) bytes(length + 1);  // Fails.
      length = next.size();
    }
  }

  template <typename Number>
  [[nodiscard]] Number decimal(std::string_view text) const {
    const char* end = std::to_address(text.end());
    Number value = 0;
    const auto [rest, error] = std::from_chars(std::to_address(text.begin()), end, value);
    if (error != std::errc() || rest != end) corrupt(quote(text) + " is no number in range");
    return value;
  }

  // Protocol 0 writes Latin-1, with \uXXXX and \UXXXXXXXX for the rest.
  static std::string unescaped(std::string_view text) {
    std::string utf8;
    while (!text.empty()) {
      std::uint32_t code = static_cast<unsigned char>(text.front());
      std::size_t length = 1;
      if (text.starts_with("\\u") || text.starts_with("\\U")) {
        length = std::min<std::size_t>(text[1] == 'u' ? 6 : 10, text.size());
        std::from_chars(&text[1] + 1, &text[length - 1] + 1, code, 16);
      }
      text.remove_prefix(length);
      const int more = (code >= 0x80 ? 1 : 0) + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
      utf8 += static_cast<char>(more == 0 ? code : (0xff80U >> more) | (code >> (6 * more)));
      for (int i = more - 1; i >= 0; --i)
        utf8 += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3f));
    }
    return utf8;
  }

  template <typename... Args>
  [[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) const {
    input_.reject_at(at_, format, std::forward<Args>(args)...);
  }

  [[noreturn]] void corrupt(std::string_view why) const {
    input_.reject_at(at_, "the pickle is corrupt: {}", why);
  }

 private:
  Input& input_;
  std::size_t at_ = 0;
};

}  // namespace snug
