// The layers of a recording below the meaning of its records: chunks, records and fields.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "features/recording/format.hpp"
#include "trace/input.hpp"

namespace snug::recording {

// The fields of one record, in order. Those past its end are zero, or empty.
class Fields {
 public:
  Fields(std::string_view bytes, std::size_t offset, const Input& input)
      : bytes_(bytes), offset_(offset), input_(input) {}

  std::uint64_t number() {
    if (bytes_.empty()) return 0;
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && !bytes_.empty(); shift += 7) {
      const std::uint64_t byte = static_cast<unsigned char>(bytes_.front());
      bytes_.remove_prefix(1);
      if (shift == 63 && byte > 1) break;
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    reject("a number is unfinished, or has more than 64 bits");
  }

  std::string_view text() {
    const std::uint64_t size = number();
    if (size > bytes_.size()) reject("a text runs past the end of its record");
    const std::string_view found = bytes_.substr(0, size);
    bytes_.remove_prefix(size);
    return found;
  }

  // At the position of the record.
  template <typename... Args>
  [[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) const {
    input_.reject_at(offset_, "the recording is corrupt: {}",
                     fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  std::string_view bytes_;
  std::size_t offset_;
  const Input& input_;
};

struct Record {
  Type type;
  Fields fields;
};

// The records of a file, each valid until the next. What is corrupt fails; what is cut short ends.
class Records {
 public:
  explicit Records(Input& input);

  std::optional<Record> next();
  // Where the last whole record ends.
  [[nodiscard]] std::size_t offset() const { return offset_; }
  [[nodiscard]] std::uint32_t version() const { return version_; }

 private:
  bool next_chunk();
  void salvage(std::size_t size, const char* what);

  Input& input_;
  std::uint32_t version_ = first_version;
  std::string_view chunk_;  // What is left of it.
  std::size_t offset_ = 0;
  bool cut_ = false;  // This chunk is the last, and not whole.
  std::string salvaged_;
};

}  // namespace snug::recording
