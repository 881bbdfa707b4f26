#pragma once

#include <sys/types.h>

#include <utility>

namespace snug {

// Owns a file descriptor. A forked child does not inherit it: there it would keep another process's
// memory alive, or hide this one's end from its peers.
class Descriptor {
 public:
  using Identity = std::pair<dev_t, ino_t>;

  Descriptor() = default;
  // Takes the result of a system call, and fails with `errno` if that is negative. The number may
  // change, since it is never that of a standard stream.
  Descriptor(int descriptor, const char* call);
  ~Descriptor();
  Descriptor(Descriptor&& other) noexcept { *this = std::move(other); }
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    std::swap(identity_, other.identity_);
    return *this;
  }

  [[nodiscard]] int get() const { return descriptor_; }
  // A program that closes all descriptors, as a daemon does, may soon have a file of its own with
  // this number. That must be neither used nor closed. Two that share an inode, as two openings of
  // one device do, cannot be told apart.
  [[nodiscard]] bool is_own() const;

  static void before_fork();
  static void after_fork(bool in_child);

 private:
  int descriptor_ = -1;
  Identity identity_;
};

[[noreturn]] void fail_with_errno(const char* call);

}  // namespace snug
