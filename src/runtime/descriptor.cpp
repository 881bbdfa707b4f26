#include "runtime/descriptor.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>
#include <set>
#include <system_error>

#include "base/error.hpp"

namespace snug {
namespace {

struct OpenDescriptors {
  std::mutex mutex;
  std::set<int> all;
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
  const std::scoped_lock lock(open_descriptors().mutex);
  undo_on_failure([&] { open_descriptors().all.insert(descriptor_); }, [&] { close(descriptor_); });
}

Descriptor::~Descriptor() {
  if (descriptor_ < 0) return;
  const std::scoped_lock lock(open_descriptors().mutex);
  if (open_descriptors().all.erase(descriptor_) > 0) close(descriptor_);
}

void Descriptor::abandon() {
  const std::scoped_lock lock(open_descriptors().mutex);
  open_descriptors().all.erase(std::exchange(descriptor_, -1));
}

void Descriptor::before_fork() {
  open_descriptors().mutex.lock();
}

void Descriptor::after_fork(bool in_child) {
  if (in_child) {
    for (const int descriptor : std::exchange(open_descriptors().all, {})) close(descriptor);
  }
  open_descriptors().mutex.unlock();
}

}  // namespace snug
