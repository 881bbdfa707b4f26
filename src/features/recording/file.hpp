#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "runtime/descriptor.hpp"

namespace snug::recording {

// What to do with a finished recording that is in the way.
enum class Earlier : std::uint8_t {
  keep,  // A setting is inherited by a whole tree of processes, any of which may have written it.
  replace,  // Unless another process has written it during this one's life.
};

// A file that no other recording writes to. It is written and not mapped: a mapping would turn a
// full disk, or a truncation by somebody else, into SIGBUS.
class File {
 public:
  File() = default;
  // Takes `path`, or else a name beside it.
  File(const std::string& path, Earlier earlier);

  void write(std::string_view bytes);
  void close();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }

 private:
  bool take(Earlier earlier);
  [[noreturn]] void fail_to_write(int error) const;

  std::string path_;
  Descriptor descriptor_;
  bool regular_ = true;
  std::uint64_t size_ = 0;
};

// Removes a finished recording at `path`, so that the processes of a new run find the name free.
void remove_earlier(const std::string& path);

}  // namespace snug::recording
