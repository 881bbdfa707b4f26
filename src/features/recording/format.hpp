// The bytes of a recording, for the recorder and the reader. docs/recording.md has them one by one.
// Nothing here may ever change its value or meaning: every later release must read these files.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace snug::recording {

inline constexpr std::string_view magic = "\x89SNUGREC";
// Only for what an older reader could not skip. New records, fields and flags leave it as it is.
inline constexpr std::uint32_t first_version = 1;
// Live bytes may exceed held ones, and further records take part in the chain of addresses. Only
// an allocator that may spill writes it, so that older releases can read all other files.
inline constexpr std::uint32_t spilling_version = 2;
inline constexpr std::uint32_t latest_version = spilling_version;
inline constexpr std::size_t file_header_size = 12;

constexpr std::uint32_t version_for(bool may_spill) {
  return may_spill ? spilling_version : first_version;
}

// The length of the records, their checksum, and `header_check`. Without the last, a damaged
// length would look like a file that was cut short, and a missing chunk like nothing at all.
inline constexpr std::size_t chunk_header_size = 12;
inline constexpr std::size_t max_chunk_size = std::size_t{1} << 20;
inline constexpr std::size_t max_text_size = 1024;

// A record is its type, the length of its fields, and the fields. Missing ones are zero.
enum class Type : std::uint8_t {
  start = 1,
  end = 2,
  time = 3,
  step = 4,
  heap = 5,
  allocate = 6,
  inherit = 7,
  free = 8,
  use = 9,
  held = 10,
  trim = 11,
  failure = 12,
  pool = 13,
  capture = 14,
  release = 15,
  sleep = 16,
  wake = 17,
  // From `spilling_version` on.
  spilled = 18,
  moved = 19,
  touch = 20,
  launch = 21,
  // In any version.
  frame = 22,
  stack = 23,
  state = 24,
};

// Of a buffer's records.
inline constexpr std::uint64_t for_host_flag = 1;
inline constexpr std::uint64_t capturing_flag = 2;
inline constexpr std::uint64_t device_synced_flag = 4;

// Of a pool.
inline constexpr std::uint64_t keeps_pages_flag = 1;
inline constexpr std::uint64_t own_memory_flag = 2;
inline constexpr std::uint64_t stays_on_device_flag = 4;
inline constexpr std::uint64_t spills_first_flag = 8;

// Streams and limits are written plus one, so that "any" and "none", which are all ones, are zero.
inline constexpr std::uint64_t any_stream_code = 0;
inline constexpr std::uint64_t default_stream_code = 1;

// A difference of either sign, as a number that is small if the difference is.
constexpr std::uint64_t fold(std::uint64_t difference) {
  return (difference << 1) ^ (0 - (difference >> 63));
}

constexpr std::uint64_t unfold(std::uint64_t folded) {
  return (folded >> 1) ^ (0 - (folded & 1));
}

inline std::uint32_t load_word(const char* bytes) {
  const auto byte = [&](int i) { return std::uint32_t{static_cast<unsigned char>(bytes[i])}; };
  return byte(0) | (byte(1) << 8) | (byte(2) << 16) | (byte(3) << 24);
}

inline void store_word(char* bytes, std::uint32_t word) {
  for (int i = 0; i < 4; ++i) bytes[i] = static_cast<char>(word >> (8 * i));
}

// The CRC-32 of gzip and PNG.
std::uint32_t checksum(std::string_view bytes);

// Of the first two words of a chunk that starts at `offset` in the file.
inline std::uint32_t header_check(const char* chunk, std::uint64_t offset) {
  return checksum({chunk, 8}) ^ static_cast<std::uint32_t>(offset);
}

// Fills in the header at `chunk`, which `size` bytes of records follow.
void seal_chunk(char* chunk, std::size_t size, std::uint64_t offset);

// The header of a file of this process, and its first chunk.
std::string opening(std::uint32_t version, std::chrono::system_clock::time_point began,
                    std::string_view backend);

}  // namespace snug::recording
