#include "trace/line_reader.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "base/text.hpp"
#include "base/units.hpp"

namespace snug {
namespace {

constexpr std::size_t chunk = 64 * kib;
constexpr std::size_t longest_line = 64 * kib;

std::string system_message() {
  return std::generic_category().message(errno);
}

}  // namespace

LineReader::LineReader(std::string path)
    : path_(std::move(path)), file_(gzopen(path_.c_str(), "rb"), gzclose) {
  if (!file_) fail(Cause::invalid_argument, "cannot open {}: {}", path_, system_message());
  read_more();
  if (buffer_.starts_with("\xff\xfe") || buffer_.starts_with("\xfe\xff")) {
    reject("the file is UTF-16; save it as UTF-8");
  }
  if (constexpr std::string_view mark = "\xef\xbb\xbf"; buffer_.starts_with(mark)) {
    position_ = mark.size();
  }
}

std::optional<std::string_view> LineReader::next() {
  for (bool more = true;; more = read_more()) {
    std::string_view rest = std::string_view(buffer_).substr(position_);
    if (!rest.empty() && std::exchange(after_return_, false) && rest.front() == '\n') {
      rest.remove_prefix(1);
      ++position_;
    }
    const auto* end = std::ranges::find_if(rest, [](char c) { return c == '\n' || c == '\r'; });
    if (end != rest.end() || (!more && !rest.empty())) {
      const std::string_view line(rest.begin(), end);
      after_return_ = end != rest.end() && *end == '\r';
      position_ = std::min(position_ + line.size() + 1, buffer_.size());
      ++line_;
      return line;
    }
    if (!more) return {};
    if (rest.size() > longest_line) {
      ++line_;
      reject("the line is longer than {}; is this a trace?", format_size(longest_line));
    }
  }
}

bool LineReader::read_more() {
  buffer_.erase(0, std::exchange(position_, 0));
  const std::size_t kept = buffer_.size();
  buffer_.resize(kept + chunk);
  const int count = gzread(file_.get(), &buffer_[kept], chunk);
  buffer_.resize(kept + static_cast<std::size_t>(std::max(count, 0)));
  if (count > 0) return true;
  int code = Z_OK;
  gzerror(file_.get(), &code);
  if (code == Z_OK) return false;
  if (code == Z_ERRNO) fail(Cause::invalid_argument, "cannot read {}: {}", path_, system_message());
  ++line_;
  reject("the gzip data {}",
         code == Z_BUF_ERROR ? "is cut short here" : "is corrupt from about here");
}

}  // namespace snug
