#include "features/recording/paths.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <system_error>

#include "base/error.hpp"
#include "features/recording/format.hpp"
#include "runtime/descriptor.hpp"

namespace snug::recording {
namespace {

std::string with_escape(std::string_view text, char special, std::string_view escape) {
  std::string result;
  for (const char& each : text) result += each == special ? escape : std::string_view(&each, 1);
  return result;
}

// Even one that was cut short inside its first bytes.
bool holds_a_recording(const std::string& path) {
  const int opened = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (opened < 0) refuse_path(path, errno);
  const Descriptor file(opened, "open");
  std::array<char, magic.size()> first{};
  const ssize_t size = read(file.get(), first.data(), first.size());
  if (size < 0) refuse_path(path, errno);
  return magic.starts_with({first.data(), static_cast<std::size_t>(size)});
}

}  // namespace

std::string absolute_pattern(std::string_view pattern) {
  if (pattern.empty()) fail(Cause::invalid_argument, "cannot record to a file with no name");
  std::string whole(pattern);
  if (!pattern.starts_with('/')) {
    std::array<char, PATH_MAX> folder{};
    if (getcwd(folder.data(), folder.size()) == nullptr) refuse_path(whole, errno);
    whole = with_escape(folder.data(), '%', "%%") + "/" + whole;
  }
  path_of(whole);  // Before a comma can turn a stray '%' into something that means more.
  return with_escape(whole, ',', "%c");
}

std::string path_of(std::string_view pattern) {
  std::string path;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] != '%') {
      path += pattern[i];
      continue;
    }
    const std::string_view letter = pattern.substr(++i, 1);
    if (letter == "p") {
      path += std::to_string(getpid());
    } else if (letter == "c" || letter == "%") {
      path += letter == "c" ? ',' : '%';
    } else {
      fail(Cause::invalid_argument,
           "cannot record to '{}': write %p for the process id, %c for a comma, or %% for a "
           "percent sign",
           pattern);
    }
  }
  return path;
}

std::string path_beside(const std::string& path, int nth) {
  std::size_t dot = path.rfind('.');
  if (dot == std::string::npos || dot <= path.rfind('/') + 1) dot = path.size();
  return fmt::format("{}.{}{}{}", path.substr(0, dot), getpid(),
                     nth > 1 ? fmt::format("-{}", nth) : "", path.substr(dot));
}

void check_path(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) {
    if (errno != ENOENT || path.ends_with('/')) refuse_path(path, errno);
    const std::string folder = path.substr(0, path.rfind('/') + 1) + ".";
    if (access(folder.c_str(), W_OK | X_OK) != 0) refuse_path(path, errno);
    return;
  }
  if (S_ISDIR(status.st_mode)) refuse_path(path, EISDIR);
  // A pipe's reader could hold up every allocation, or end the process with a signal.
  if (!S_ISREG(status.st_mode) && !S_ISCHR(status.st_mode)) {
    fail(Cause::invalid_argument, "cannot record to '{}': it is not a regular file", path);
  }
  if (access(path.c_str(), W_OK) != 0) refuse_path(path, errno);
  if (S_ISREG(status.st_mode) && !holds_a_recording(path)) {
    fail(Cause::invalid_argument,
         "cannot record to '{}': it exists and is no recording; remove it, or name another file",
         path);
  }
}

void refuse_path(const std::string& path, int error) {
  fail(Cause::invalid_argument, "cannot record to '{}': {}", path,
       std::generic_category().message(error));
}

}  // namespace snug::recording
