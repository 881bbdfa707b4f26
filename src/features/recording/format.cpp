#include "features/recording/format.hpp"

#include <unistd.h>

#include <array>

#include "features/recording/encoder.hpp"

namespace snug::recording {
namespace {

// Table n gives what a byte adds to the checksum when n more bytes follow it.
constexpr auto checksum_tables = [] {
  std::array<std::array<std::uint32_t, 256>, 8> tables{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t sum = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) sum = (sum >> 1) ^ ((sum & 1) != 0 ? 0xedb88320 : 0);
      table[byte] = sum;
    }
  }
  return tables;
}();

std::uint32_t sum_of_word(std::uint32_t word, std::size_t following) {
  const auto* tables = &checksum_tables[following];
  return tables[3][word & 0xff] ^ tables[2][(word >> 8) & 0xff] ^ tables[1][(word >> 16) & 0xff] ^
         tables[0][word >> 24];
}

}  // namespace

std::uint32_t checksum(std::string_view bytes) {
  std::uint32_t sum = ~std::uint32_t{0};
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    const char* words = &bytes.front();
    sum = sum_of_word(load_word(words) ^ sum, 4) ^ sum_of_word(load_word(words + 4), 0);
  }
  for (const char byte : bytes) {
    sum = (sum >> 8) ^ checksum_tables[0][(sum ^ static_cast<unsigned char>(byte)) & 0xff];
  }
  return ~sum;
}

void seal_chunk(char* chunk, std::size_t size, std::uint64_t offset) {
  store_word(chunk, static_cast<std::uint32_t>(size));
  store_word(chunk + 4, checksum({chunk + chunk_header_size, size}));
  store_word(chunk + 8, header_check(chunk, offset));
}

std::string opening(std::uint32_t version, std::chrono::system_clock::time_point began,
                    std::string_view backend) {
  std::string bytes(file_header_size + chunk_header_size + Encoder::room_needed, '\0');
  store_word(std::ranges::copy(magic, bytes.data()).out, version);
  char* const chunk = bytes.data() + file_header_size;
  std::uint64_t no_address = 0;
  Encoder encoder(chunk + chunk_header_size, no_address);
  const auto time = std::chrono::floor<std::chrono::microseconds>(began.time_since_epoch());
  encoder.record(Type::start, static_cast<std::uint64_t>(getpid()),
                 static_cast<std::uint64_t>(time.count()), std::string_view(SNUG_VERSION), backend);
  bytes.resize(static_cast<std::size_t>(encoder.end() - bytes.data()));
  seal_chunk(chunk, bytes.size() - file_header_size - chunk_header_size, file_header_size);
  return bytes;
}

}  // namespace snug::recording
