// Promises to the allocator that last as long as an object.
#pragma once

#include <utility>

#include "snugalloc/allocator.hpp"

namespace snug {

/// Keeps a stream attached while it lives. Destroy it before the stream.
class AttachedStream {
 public:
  /// Attaches the stream: see `snug_attach_stream`.
  AttachedStream(Allocator allocator, int device, snug_stream stream)
      : allocator_(std::move(allocator)), device_(device), stream_(stream) {
    detail::check(snug_attach_stream(allocator_.get(), device_, stream_));
  }
  ~AttachedStream() { detail::report(snug_detach_stream(allocator_.get(), device_, stream_)); }
  AttachedStream(const AttachedStream&) = delete;
  AttachedStream& operator=(const AttachedStream&) = delete;

 private:
  Allocator allocator_;
  int device_;
  snug_stream stream_;
};

/// Keeps the caller's memory pinned while it lives. Destroy it after the work that uses the memory,
/// and before the memory itself.
class RegisteredHost {
 public:
  /// Pins the memory: see `snug_register_host`.
  RegisteredHost(Allocator allocator, ConstView memory, int device = 0, unsigned flags = 0)
      : allocator_(std::move(allocator)),
        pointer_(memory.size() > 0 ? const_cast<void*>(memory.data()) : nullptr) {
    detail::check(snug_register_host(allocator_.get(), pointer_, memory.size(), device, flags));
  }
  ~RegisteredHost() { detail::report(snug_unregister_host(allocator_.get(), pointer_)); }
  RegisteredHost(const RegisteredHost&) = delete;
  RegisteredHost& operator=(const RegisteredHost&) = delete;

 private:
  Allocator allocator_;
  void* pointer_;
};

}  // namespace snug
