#pragma once

#include <utility>

namespace snug {

// Owns a file descriptor. A forked child does not inherit it: there it would keep another process's
// memory alive, or hide this one's end from its peers.
class Descriptor {
 public:
  Descriptor() = default;
  // Takes the result of a system call, and fails with `errno` if that is negative. The number may
  // change, since it is never that of a standard stream.
  Descriptor(int descriptor, const char* call);
  ~Descriptor();
  Descriptor(Descriptor&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }

  [[nodiscard]] int get() const { return descriptor_; }
  // Somebody else has closed it, so the number is no longer ours to close.
  void abandon();

  static void before_fork();
  static void after_fork(bool in_child);

 private:
  int descriptor_ = -1;
};

[[noreturn]] void fail_with_errno(const char* call);

}  // namespace snug
