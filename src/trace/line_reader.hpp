#pragma once

#include <zlib.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"

namespace snug {

// The lines of a text file, plain or gzipped, with any kind of line ending.
class LineReader {
 public:
  explicit LineReader(std::string path);

  // Valid until the next call.
  std::optional<std::string_view> next();

  // Fails with the file's name and the number of the latest line.
  template <typename... Args>
  [[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) const {
    fail(Cause::invalid_argument, "{}: line {}: {}", path_, std::max<std::size_t>(line_, 1),
         fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  bool read_more();

  std::string path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  std::string buffer_;
  std::size_t position_ = 0;
  std::size_t line_ = 0;
  bool after_return_ = false;
};

}  // namespace snug
