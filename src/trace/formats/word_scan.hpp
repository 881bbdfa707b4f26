// Looks at text eight bytes at a time. A loop over a field's bytes ends where no processor can
// predict, which took a quarter of a replay's time. These read on past the text: see Input::slack.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

namespace snug::word_scan {

constexpr std::uint64_t in_each_byte(unsigned char byte) {
  return 0x0101010101010101ULL * byte;
}

inline std::uint64_t load(const char* bytes) {
  static_assert(std::endian::native == std::endian::little);
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

// The top bit of each byte that is below `bound`, which is from 1 to 128.
constexpr std::uint64_t below(std::uint64_t word, unsigned char bound) {
  const std::uint64_t raised =
      (word & in_each_byte(0x7f)) + in_each_byte(static_cast<unsigned char>(0x80 - bound));
  return ~(raised | word) & in_each_byte(0x80);
}

inline constexpr std::size_t block = 32;

// A bit for each byte of a block that is the separator, a quote, a blank or a control character.
inline std::uint32_t marks_in_block(const char* bytes, char separator) {
  std::uint64_t marks = 0;
  for (std::size_t at = 0; at < block; at += 8) {
    const std::uint64_t word = load(bytes + at);
    const std::uint64_t tops =
        below(word, '"' + 1) | below(word ^ in_each_byte(static_cast<unsigned char>(separator)), 1);
    // The product has the eight bits side by side in its top byte.
    marks |= (((tops >> 7) * 0x0102040810204080) >> 56) << at;
  }
  return static_cast<std::uint32_t>(marks);
}

// Of one to eight bytes. Nothing unless all are digits.
inline std::optional<std::uint64_t> eight_digits(const char* digits, std::size_t count) {
  std::uint64_t word = (load(digits) ^ in_each_byte('0')) << (8 * (8 - count));
  if (below(word, 10) != in_each_byte(0x80)) return {};
  // Neighbours join into numbers of two digits, of four, and of eight.
  word = ((word * 10) + (word >> 8)) & 0x00ff00ff00ff00ff;
  word = ((word * 100) + (word >> 16)) & 0x0000ffff0000ffff;
  return ((word * 10'000) + (word >> 32)) & 0xffffffff;
}

// Nothing unless the text is one to sixteen digits.
inline std::optional<std::uint64_t> short_number(std::string_view text) {
  if (text.empty() || text.size() > 16) return {};
  if (text.size() <= 8) return eight_digits(&text.front(), text.size());
  const std::optional<std::uint64_t> high = eight_digits(&text.front(), text.size() - 8);
  const std::optional<std::uint64_t> low = eight_digits(&text[text.size() - 8], 8);
  return high && low ? std::optional((*high * 100'000'000) + *low) : std::nullopt;
}

}  // namespace snug::word_scan
