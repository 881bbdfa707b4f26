#include "trace/formats/recording_chunks.hpp"

#include <algorithm>

namespace snug::recording {

Records::Records(Input& input) : input_(input) {
  const std::string_view header = input_.peek(file_header_size);
  cut_ = header.size() < file_header_size;
  if (cut_) return;
  version_ = load_word(&header[magic.size()]);
  if (version_ == 0) input_.reject_at(magic.size(), "the recording is corrupt: its version is 0");
  if (version_ > latest_version) {
    input_.reject_at(magic.size(),
                     "the recording has version {} of the format, and snugalloc {} reads up to "
                     "version {}; upgrade snugalloc",
                     version_, SNUG_VERSION, latest_version);
  }
  input_.skip(file_header_size);
  offset_ = input_.offset();
}

std::optional<Record> Records::next() {
  while (chunk_.empty()) {
    if (!next_chunk()) return {};
  }
  // The length is below that of a chunk, and so has three bytes at most.
  std::size_t length = 0;
  std::size_t head = 1;
  bool whole = false;
  for (; !whole && head < std::min<std::size_t>(4, chunk_.size()); ++head) {
    const std::size_t byte = static_cast<unsigned char>(chunk_[head]);
    length |= (byte & 0x7f) << (7 * (head - 1));
    whole = byte < 0x80;
  }
  if (!whole || length > chunk_.size() - head) {
    if (cut_) return {};
    input_.reject_at(offset_, "the recording is corrupt: a record runs past the end of its chunk");
  }
  const Record record{static_cast<Type>(chunk_.front()),
                      {chunk_.substr(head, length), offset_, input_}};
  chunk_.remove_prefix(head + length);
  offset_ += head + length;
  return record;
}

bool Records::next_chunk() {
  if (cut_) return false;
  const std::size_t start = input_.offset();
  const std::string_view header = input_.peek(chunk_header_size).substr(0, chunk_header_size);
  if (header.size() < chunk_header_size) {
    input_.skip(header.size());
    return false;
  }
  if (load_word(&header[8]) != header_check(&header.front(), start)) {
    salvage(chunk_header_size, "the header of this chunk");
    return false;
  }
  const std::size_t size = load_word(&header.front());
  const std::uint32_t expected = load_word(&header[4]);
  if (size > max_chunk_size) {
    input_.reject_at(start, "the recording is corrupt: a chunk has {} bytes, and the limit is {}",
                     size, max_chunk_size);
  }
  input_.skip(chunk_header_size);
  offset_ = input_.offset();
  chunk_ = input_.peek(size).substr(0, size);
  cut_ = chunk_.size() < size;
  if (!cut_ && checksum(chunk_) == expected) {
    input_.skip(size);
  } else {
    salvage(chunk_.size(), "the chunk that starts here");
    chunk_ = salvaged_;
  }
  return true;
}

// When the machine itself crashes, a file may have its length and only zeros for its last blocks.
// No recording has that many in a row. Anything else that fails its checksum is damage.
void Records::salvage(std::size_t size, const char* what) {
  constexpr std::size_t least_zeros = 16;
  const std::size_t start = input_.offset();
  salvaged_ = input_.peek(size).substr(0, size);
  input_.skip(size);
  const std::size_t written = salvaged_.find_last_not_of('\0') + 1;
  bool only_zeros = written < size;
  for (std::string_view rest; only_zeros && !(rest = input_.peek()).empty();) {
    only_zeros = rest.find_first_not_of('\0') == std::string_view::npos;
    input_.skip(rest.size());
  }
  if (only_zeros && input_.offset() - start - written >= least_zeros) {
    salvaged_.resize(written);
  } else if (!cut_) {
    input_.reject_at(start, "the recording is corrupt: {} ({} bytes) fails its checksum", what,
                     size);
  }
  cut_ = true;
}

}  // namespace snug::recording
