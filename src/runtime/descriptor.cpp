#include "runtime/descriptor.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <map>
#include <mutex>
#include <system_error>

#include "base/error.hpp"

namespace snug {
namespace {

Descriptor::Identity identity_of(int descriptor) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) return {};
  return {status.st_dev, status.st_ino};
}

struct OpenDescriptors {
  std::mutex mutex;
  std::map<int, Descriptor::Identity> all;
};

OpenDescriptors& open_descriptors() {
  static auto* const open = new OpenDescriptors();
  return *open;
}

// At load time, since neither a new descriptor nor a fork could take a failure here.
[[gnu::constructor]] void make_open_descriptors() {
  open_descriptors();
}

}  // namespace

void fail_with_errno(const char* call) {
  fail(Cause::driver, "{} failed: {}", call, std::generic_category().message(errno));
}

Descriptor::Descriptor(int descriptor, const char* call) : descriptor_(descriptor) {
  if (descriptor < 0) fail_with_errno(call);
  // In a process that has closed its standard streams, what it prints would land there.
  if (descriptor <= STDERR_FILENO) {
    descriptor_ = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    const int error = errno;
    close(descriptor);
    errno = error;
    if (descriptor_ < 0) fail_with_errno("fcntl");
  }
  identity_ = identity_of(descriptor_);
  const std::scoped_lock lock(open_descriptors().mutex);
  undo_on_failure([&] { open_descriptors().all[descriptor_] = identity_; },
                  [&] { close(descriptor_); });
}

Descriptor::~Descriptor() {
  if (descriptor_ < 0) return;
  const std::scoped_lock lock(open_descriptors().mutex);
  auto& all = open_descriptors().all;
  const auto entry = all.find(descriptor_);
  if (entry == all.end() || entry->second != identity_) return;
  all.erase(entry);
  if (is_own()) close(descriptor_);
}

bool Descriptor::is_own() const {
  return descriptor_ >= 0 && identity_of(descriptor_) == identity_;
}

void Descriptor::before_fork() {
  open_descriptors().mutex.lock();
}

void Descriptor::after_fork(bool in_child) {
  if (in_child) {
    for (const auto& [descriptor, identity] : std::exchange(open_descriptors().all, {})) {
      if (identity_of(descriptor) == identity) close(descriptor);
    }
  }
  open_descriptors().mutex.unlock();
}

}  // namespace snug
