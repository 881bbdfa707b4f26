// A second, plain reading of a recording's framing, to check the recorder and the reader against.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "features/recording/format.hpp"
#include "support/scratch.hpp"

namespace snug {

struct RecordedAt {
  recording::Type type = recording::Type::start;
  std::size_t end = 0;
};

// Of the whole chunks. No record may have 128 bytes or more.
inline std::vector<RecordedAt> records_in(std::string_view bytes) {
  using namespace recording;
  std::vector<RecordedAt> found;
  for (std::size_t at = file_header_size; at + chunk_header_size <= bytes.size();) {
    const std::size_t size = load_word(&bytes[at]);
    const std::size_t end = at + chunk_header_size + size;
    if (end > bytes.size()) break;
    EXPECT_EQ(load_word(&bytes[at + 4]), checksum(bytes.substr(end - size, size)));
    for (at = end - size; at < end; at = found.back().end) {
      found.push_back(
          {static_cast<Type>(bytes[at]), at + 2 + static_cast<std::size_t>(bytes[at + 1])});
    }
  }
  return found;
}

inline std::ptrdiff_t count_recorded(const std::string& path, recording::Type type) {
  return std::ranges::count(records_in(bytes_of_file(path)), type, &RecordedAt::type);
}

}  // namespace snug
