#include "runtime/recording/file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <system_error>

#include "base/error.hpp"
#include "runtime/recording/paths.hpp"

namespace snug::recording {
namespace {

std::chrono::nanoseconds time_of_day() {
  return std::chrono::system_clock::now().time_since_epoch();
}

// When this process began, or last closed a recording. What was written since is another's.
std::atomic<std::chrono::nanoseconds> own_until = time_of_day();

bool written_by_a_sibling(const struct stat& status) {
  const timespec time = status.st_mtim;
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec) >
         own_until.load();
}

}  // namespace

File::File(const std::string& path, Earlier earlier) : path_(path) {
  for (int nth = 1; !take(nth == 1 ? earlier : Earlier::keep); ++nth) {
    path_ = path_beside(path, nth);
  }
}

bool File::take(Earlier earlier) {
  constexpr int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
  int opened = open(path_.c_str(), flags | O_EXCL, 0666);
  const bool created = opened >= 0;
  if (!created && errno == EEXIST) opened = open(path_.c_str(), flags, 0666);
  if (opened < 0) refuse_path(path_, errno);
  descriptor_ = Descriptor(opened, "open");

  // Where the file system has no locks, the file is its creator's.
  const bool locked = flock(opened, LOCK_EX | LOCK_NB) == 0 || (created && errno != EWOULDBLOCK);
  struct stat status{};
  if (fstat(opened, &status) != 0) refuse_path(path_, errno);
  regular_ = S_ISREG(status.st_mode);
  if (!regular_) return S_ISCHR(status.st_mode);
  if (!locked || status.st_size == 0) return locked;
  if (earlier == Earlier::keep || written_by_a_sibling(status)) return false;
  if (ftruncate(opened, 0) != 0) refuse_path(path_, errno);
  return true;
}

void File::write(std::string_view bytes) {
  while (!bytes.empty()) {
    // A write that crosses the limit is cut short, but one that starts there raises SIGXFSZ.
    if (rlimit limit{}; regular_ && getrlimit(RLIMIT_FSIZE, &limit) == 0) {
      if (size_ >= limit.rlim_cur) fail_to_write(EFBIG);
    }
    const ssize_t written = ::write(descriptor_.get(), bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) fail_to_write(written < 0 ? errno : ENOSPC);
    bytes.remove_prefix(static_cast<std::size_t>(written));
    size_ += static_cast<std::size_t>(written);
  }
}

void File::close() {
  const Descriptor closing = std::move(descriptor_);
  if (closing.get() < 0) return;
  // A network's file system reports its errors when any copy of the descriptor is closed.
  const int copy = fcntl(closing.get(), F_DUPFD_CLOEXEC, 0);
  const int error = copy >= 0 && ::close(copy) != 0 ? errno : 0;
  // A child that is being started may have a copy too, which would keep the lock.
  flock(closing.get(), LOCK_UN);
  own_until = time_of_day();
  if (error != 0) fail_to_write(error);
}

void File::fail_to_write(int error) const {
  fail(Cause::driver, "recording to '{}' stopped after {} bytes: {}", path_, size_,
       std::generic_category().message(error));
}

void remove_earlier(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  const int opened = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  if (opened < 0) refuse_path(path, errno);
  const Descriptor file(opened, "open");
  if (flock(opened, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    fail(Cause::invalid_argument, "cannot record to '{}': another process is recording to it",
         path);
  }
  // A link stays, as does a file in a folder that may not be changed.
  const bool link = lstat(path.c_str(), &status) == 0 && S_ISLNK(status.st_mode);
  if ((link || unlink(path.c_str()) != 0) && ftruncate(opened, 0) != 0) refuse_path(path, errno);
}

}  // namespace snug::recording
