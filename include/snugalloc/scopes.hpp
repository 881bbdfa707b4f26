// Promises to the allocator that last as long as an object.
#pragma once

#include <utility>

#include "snugalloc/allocator.hpp"

namespace snug {

// Keeps a stream attached. Destroy it before the stream.
class AttachedStream {
 public:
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

// Keeps the caller's memory pinned. Destroy it before the memory, and after the work that uses it.
class RegisteredHost {
 public:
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
