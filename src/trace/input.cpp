#include "trace/input.hpp"

#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <new>
#include <system_error>

#include "base/text.hpp"
#include "trace/limits.hpp"

namespace snug {
namespace {

constexpr std::size_t read_size = 64 * kib;

std::string system_message() {
  return std::generic_category().message(errno);
}

std::FILE* open_to_read(const std::string& path) {
  if (path == standard_input && isatty(STDIN_FILENO) != 0) {
    fail(Cause::invalid_argument, "'-' reads standard input, which is a terminal; pipe a file in");
  }
  std::FILE* file = path == standard_input ? stdin : std::fopen(path.c_str(), "rbe");
  if (file == nullptr) fail(Cause::invalid_argument, "cannot open {}: {}", path, system_message());
  return file;
}

}  // namespace

struct Input::Gzip {
  explicit Gzip(std::string_view start) : packed(read_size) {
    constexpr int gzip_header = 16;
    if (inflateInit2(&stream, MAX_WBITS + gzip_header) != Z_OK) throw std::bad_alloc();
    std::memcpy(packed.data(), start.data(), start.size());
    offer(start.size());
  }
  ~Gzip() { inflateEnd(&stream); }
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;

  void offer(std::size_t count) {
    stream.next_in = reinterpret_cast<Bytef*>(packed.data());
    stream.avail_in = static_cast<uInt>(count);
  }

  z_stream stream{};
  std::vector<char> packed;
  bool between_members = false;
};

Input::Input(const std::string& path, Progress progress)
    : Input(open_to_read(path), name_of_input(path), std::move(progress)) {}

Input::Input(std::FILE* file, std::string name, Progress progress)
    : file_(file, std::fclose), name_(std::move(name)), progress_(std::move(progress)) {
  struct stat status{};
  if (fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode)) {
    file_size_ = static_cast<std::size_t>(status.st_size);
  }
  if (file_size_ > limits::file_bytes) {
    fail(Cause::invalid_argument, "{}: the file has {}, and the limit is {}", name_,
         format_size(file_size_), format_size(limits::file_bytes));
  }
  if (const std::string_view start = peek(2); start.starts_with("\x1f\x8b")) {
    gzip_ = std::make_unique<Gzip>(start);
    end_ = 0;
  }
}

Input::~Input() = default;

void Input::reject_formatted(const char* unit, std::size_t position, fmt::string_view format,
                             fmt::format_args args) const {
  const bool unpacked = gzip_ && unit == std::string_view("byte");
  fail(Cause::invalid_argument, "{}: {} {}{}: {}", name_, unit, position,
       unpacked ? " when unpacked" : "", fmt::vformat(format, args));
}

// The buffer grows with what arrives, not with what a corrupt length asks for.
void Input::refill(std::size_t least) {
  if (begin_ > 0) std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
  dropped_ += begin_;
  end_ -= std::exchange(begin_, 0);
  while (end_ < least && !ended_) {
    if (buffer_.size() < end_ + read_size + slack) buffer_.resize(end_ + read_size + slack);
    char* to = buffer_.data() + end_;
    const std::size_t count = gzip_ ? read_gzip(to, read_size) : read_plain(to, read_size);
    ended_ = count == 0;
    end_ += count;
    const std::size_t total = dropped_ + end_;
    if (total > limits::file_bytes) {
      reject_at(total, "the data passes the limit of {}", format_size(limits::file_bytes));
    }
    if (total > limits::gzip_ratio_applies_from && total / limits::gzip_ratio > file_read_) {
      reject_at(total,
                "the gzip data passes the limit of {} times its size, which no real trace does; "
                "to read it anyway, unpack it first",
                limits::gzip_ratio);
    }
  }
}

std::size_t Input::read_plain(char* to, std::size_t most) {
  const std::size_t count = std::fread(to, 1, most, file_.get());
  if (std::ferror(file_.get()) != 0) {
    fail(Cause::invalid_argument, "cannot read {}: {}", name_, system_message());
  }
  file_read_ += count;
  if (progress_) {
    progress_("reading", file_size_ == 0
                             ? -1
                             : static_cast<double>(file_read_) / static_cast<double>(file_size_));
  }
  return count;
}

std::size_t Input::read_gzip(char* to, std::size_t most) {
  z_stream& stream = gzip_->stream;
  stream.next_out = reinterpret_cast<Bytef*>(to);
  stream.avail_out = static_cast<uInt>(most);
  while (stream.avail_out == most) {
    if (stream.avail_in == 0) gzip_->offer(read_plain(gzip_->packed.data(), read_size));
    if (stream.avail_in == 0 && gzip_->between_members) break;
    // As gzip itself does, pass over the zeros with which some tools pad a file.
    if (gzip_->between_members && *stream.next_in == 0) {
      ++stream.next_in;
      --stream.avail_in;
      continue;
    }
    const int status = inflate(&stream, Z_NO_FLUSH);
    gzip_->between_members = status == Z_STREAM_END;
    if (status == Z_STREAM_END) inflateReset(&stream);
    if (status == Z_OK || status == Z_STREAM_END) continue;
    fail(Cause::invalid_argument, "{}: byte {}: the gzip data {}", name_,
         file_read_ - stream.avail_in,
         status == Z_BUF_ERROR ? "is cut short here" : "is corrupt, here or earlier");
  }
  return most - stream.avail_out;
}

}  // namespace snug
