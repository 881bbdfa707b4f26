#pragma once

#include <string>
#include <string_view>

namespace snug::cli {

// A file that is written whole or not at all. A device or a pipe is simply written to.
class OutputFile {
 public:
  // Fails now, before any long work, if `path` cannot be written or is the file `input`. If it is
  // "-" or where standard output goes, what the command prints goes to standard error from now on.
  OutputFile(std::string path, const std::string& input);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  // Once.
  void write(std::string_view content);

 private:
  void open_temporary();
  void discard();
  // Throws with the reason in `errno`.
  void require(bool done);

  std::string path_;
  std::string target_;  // What a temporary file replaces; empty if there is to be none.
  std::string temporary_;
  unsigned mode_ = 0;
  int descriptor_ = -1;
};

}  // namespace snug::cli
