#include "features/recording/file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <system_error>

#include "base/error.hpp"
#include "features/recording/encoder.hpp"
#include "features/recording/paths.hpp"

namespace snug::recording {
namespace {

const std::chrono::nanoseconds process_began = std::chrono::system_clock::now().time_since_epoch();

// The process id is the first field of the first record.
bool begun_by_this_process(int descriptor) {
  std::array<char, Encoder::room_needed> own{};
  std::uint64_t no_address = 0;
  Encoder encoder(own.data(), no_address);
  encoder.record(Type::start, static_cast<std::uint64_t>(getpid()));
  constexpr std::size_t head = 2;
  const std::string_view id(&own[head], encoder.end());
  std::string found(id.size(), '\0');
  constexpr auto place = static_cast<off_t>(file_header_size + chunk_header_size + head);
  return pread(descriptor, found.data(), found.size(), place) > 0 && found == id;
}

bool written_by_a_sibling(int descriptor, const struct stat& status) {
  const timespec time = status.st_mtim;
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec) >
             process_began &&
         !begun_by_this_process(descriptor);
}

}  // namespace

File::File(const std::string& path, Earlier earlier) : path_(path) {
  for (int nth = 1; !take(nth == 1 ? earlier : Earlier::keep); ++nth) {
    path_ = path_beside(path, nth);
  }
}

bool File::take(Earlier earlier) {
  constexpr int flags = O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
  int opened = open(path_.c_str(), flags | O_EXCL, 0666);
  const bool created = opened >= 0;
  if (!created && errno == EEXIST) opened = open(path_.c_str(), flags, 0666);
  if (opened < 0) refuse_path(path_, errno);
  descriptor_ = Descriptor(opened, "open");
  opened = descriptor_.get();

  // Where the file system has no locks, the file is its creator's.
  const bool locked = flock(opened, LOCK_EX | LOCK_NB) == 0 || (created && errno != EWOULDBLOCK);
  struct stat status{};
  if (fstat(opened, &status) != 0) refuse_path(path_, errno);
  regular_ = S_ISREG(status.st_mode);
  if (!regular_) return S_ISCHR(status.st_mode);
  if (!locked || status.st_size == 0) return locked;
  if (earlier == Earlier::keep || written_by_a_sibling(opened, status)) return false;
  if (ftruncate(opened, 0) != 0) refuse_path(path_, errno);
  return true;
}

void File::write(std::string_view bytes) {
  if (!descriptor_.is_own()) fail_to_write(EBADF);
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
  if (!closing.is_own()) return;
  // A network's file system reports its errors when any copy of the descriptor is closed.
  const int copy = fcntl(closing.get(), F_DUPFD_CLOEXEC, 0);
  const int error = copy >= 0 && ::close(copy) != 0 ? errno : 0;
  // A child that is being started may have a copy too, which would keep the lock.
  flock(closing.get(), LOCK_UN);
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
  if (opened < 0 && errno == ENOENT) return;
  if (opened < 0) refuse_path(path, errno);
  const Descriptor file(opened, "open");
  // Under mpirun each rank has a command of its own, and this is another rank's file.
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return;
  // A link stays, as does a file in a folder that may not be changed.
  const bool link = lstat(path.c_str(), &status) == 0 && S_ISLNK(status.st_mode);
  if ((link || unlink(path.c_str()) != 0) && ftruncate(file.get(), 0) != 0)
    refuse_path(path, errno);
}

}  // namespace snug::recording
