#pragma once

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "features/recording/format.hpp"

namespace snug::recording {

// Writes records at a place that has room for them.
class Encoder {
 public:
  // For a record of the time and one other, with up to two texts.
  static constexpr std::size_t room_needed = (2 * max_text_size) + 256;
  static constexpr std::size_t longest_list = 128;
  static_assert(10 * longest_list <= 2 * max_text_size, "a list has the room of two texts");

  Encoder(char* place, std::uint64_t& last_address) : next_(place), last_address_(last_address) {}

  // Each field is a number or a text. The last may be a list of addresses.
  template <typename... Fields>
  void record(Type type, const Fields&... fields) {
    *next_++ = static_cast<char>(type);
    char* const first = ++next_;
    (put(fields), ...);
    // A zero at the end is a whole field, or a text's last byte. No text has one.
    while (next_ != first && next_[-1] == 0) --next_;
    const auto length = static_cast<std::size_t>(next_ - first);
    if (length < 0x80) [[likely]] {
      first[-1] = static_cast<char>(length);
      return;
    }
    std::memmove(first + 1, first, length);
    next_ = first - 1;
    put(length);
    next_ += length;
  }

  // The field for an address: its distance from the one before.
  std::uint64_t address(std::uint64_t value) {
    return fold(value - std::exchange(last_address_, value));
  }

  [[nodiscard]] char* end() const { return next_; }

 private:
  void put(std::uint64_t number) {
    char* next = next_;
    for (; number >= 0x80; number >>= 7) *next++ = static_cast<char>(number | 0x80);
    *next++ = static_cast<char>(number);
    next_ = next;
  }

  void put(std::string_view text) {
    text = text.substr(0, std::min(text.find('\0'), max_text_size));
    put(text.size());
    next_ = std::ranges::copy(text, next_).out;
  }

  // Each is written plus one, since a zero ends the list.
  void put(std::span<const std::uint64_t> addresses) {
    for (const std::uint64_t each : addresses) put(address(each) + 1);
  }

  char* next_;
  std::uint64_t& last_address_;
};

}  // namespace snug::recording
