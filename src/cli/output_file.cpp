#include "cli/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <utility>

#include "base/error.hpp"

namespace snug::cli {
namespace {

bool is_same_file(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

// A link is written through, even if its file is not there yet. `stat` has ruled out a loop.
std::filesystem::path behind_links(std::filesystem::path path) {
  while (std::filesystem::is_symlink(path)) {
    path = path.parent_path() / std::filesystem::read_symlink(path);
  }
  return path;
}

unsigned mode_of_new_files() {
  const mode_t mask = umask(0);
  umask(mask);
  return 0666 & ~mask;
}

}  // namespace

OutputFile::OutputFile(std::string path, const std::string& input) : path_(std::move(path)) {
  struct stat status{};
  struct stat other{};
  const bool exists =
      (path_ == "-" ? fstat(STDOUT_FILENO, &status) : stat(path_.c_str(), &status)) == 0;
  require(exists || (errno == ENOENT && !path_.empty()));
  const bool is_device = exists && S_ISCHR(status.st_mode);
  if (exists && !is_device && stat(input.c_str(), &other) == 0 && is_same_file(status, other)) {
    fail(Cause::invalid_argument, "cannot write {}: it is the file being read", path_);
  }
  if (path_ == "-" ||
      (exists && !is_device && fstat(STDOUT_FILENO, &other) == 0 && is_same_file(status, other))) {
    descriptor_ = dup(STDOUT_FILENO);
    require(descriptor_ >= 0 && dup2(STDERR_FILENO, STDOUT_FILENO) >= 0);
  } else if (exists && !S_ISREG(status.st_mode)) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
    require(descriptor_ >= 0);
  } else {
    require(!exists || access(path_.c_str(), W_OK) == 0);
    target_ = behind_links(path_);
    mode_ = exists ? status.st_mode & 0777 : mode_of_new_files();
    // Only a trial: a run that is interrupted should leave nothing behind.
    open_temporary();
    discard();
  }
}

OutputFile::~OutputFile() {
  discard();
}

void OutputFile::write(std::string_view content) {
  // Either would end the process with no message, and with the temporary file still there.
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
  if (!target_.empty()) open_temporary();
  while (!content.empty()) {
    const ssize_t count = ::write(descriptor_, content.data(), content.size());
    require(count >= 0 || errno == EINTR);
    if (count > 0) content.remove_prefix(static_cast<std::size_t>(count));
  }
  require(close(std::exchange(descriptor_, -1)) == 0);
  if (target_.empty()) return;
  require(std::rename(temporary_.c_str(), target_.c_str()) == 0);
  temporary_.clear();
}

void OutputFile::open_temporary() {
  std::string name = std::filesystem::path(target_).parent_path() / ".snugalloc-XXXXXX";
  descriptor_ = mkostemp(name.data(), O_CLOEXEC);
  require(descriptor_ >= 0);
  temporary_ = std::move(name);
  fchmod(descriptor_, mode_);  // Some file systems have no modes.
}

void OutputFile::discard() {
  if (descriptor_ >= 0) close(std::exchange(descriptor_, -1));
  if (!temporary_.empty()) unlink(std::exchange(temporary_, {}).c_str());
}

void OutputFile::require(bool done) {
  if (done) return;
  const std::string reason = std::generic_category().message(errno);
  discard();
  fail(Cause::invalid_argument, "cannot write {}: {}", path_, reason);
}

}  // namespace snug::cli
