#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "trace/progress.hpp"

namespace snug {

inline constexpr std::string_view standard_input = "-";

inline std::string name_of_input(const std::string& path) {
  return path == standard_input ? "standard input" : path;
}

// The bytes of a file, unpacked if it is gzipped. It never seeks, so a pipe will do.
class Input {
 public:
  // This many bytes after those of a peek may be read, and mean nothing.
  static constexpr std::size_t slack = 32;

  explicit Input(const std::string& path, Progress progress = {});
  // Takes over `file`.
  Input(std::FILE* file, std::string name, Progress progress = {});
  ~Input();
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;

  // What comes next: `least` bytes or more, unless the file ends sooner. Valid until the next peek.
  std::string_view peek(std::size_t least = 1) {
    if (end_ - begin_ < least) [[unlikely]] {
      refill(least);
    }
    return {buffer_.data() + begin_, end_ - begin_};
  }
  // The same, but no more than `most` bytes, for a reader that has to mend them.
  std::span<char> peek_to_change(std::size_t most) {
    const std::size_t count = std::min(peek(most).size(), most);
    return {buffer_.data() + begin_, count};
  }
  // At most what was peeked.
  void skip(std::size_t count) { begin_ += count; }

  // Of the next byte, in the unpacked data.
  [[nodiscard]] std::size_t offset() const { return dropped_ + begin_; }
  [[nodiscard]] std::size_t stored_bytes_read() const { return file_read_; }
  [[nodiscard]] const std::string& name() const { return name_; }

  // Fails with the file's name and a position in it.
  template <typename... Args>
  [[noreturn]] void reject_at(std::size_t offset, fmt::format_string<Args...> format,
                              Args&&... args) const {
    reject_formatted("byte", offset, format, fmt::make_format_args(args...));
  }
  [[noreturn]] void reject_formatted(const char* unit, std::size_t position,
                                     fmt::string_view format, fmt::format_args args) const;

 private:
  struct Gzip;

  void refill(std::size_t least);
  std::size_t read_plain(char* to, std::size_t most);
  std::size_t read_gzip(char* to, std::size_t most);

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::string name_;
  Progress progress_;
  std::size_t file_size_ = 0;  // Zero if it is not known.
  std::size_t file_read_ = 0;
  std::unique_ptr<Gzip> gzip_;
  std::vector<char> buffer_;
  std::size_t dropped_ = 0;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  bool ended_ = false;
};

}  // namespace snug
