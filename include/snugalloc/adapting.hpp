// What the adapters share. Nothing in snug::detail is public, here or in any other header.
#pragma once

#include <cstddef>
#include <new>
#include <utility>

#include "snugalloc/allocator.hpp"

namespace snug::detail {

// In code built with `--default-stream per-thread`, null is the thread's own stream.
inline snug_stream as_compiled(snug_stream stream) noexcept {
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
  if (stream == nullptr) return reinterpret_cast<snug_stream>(2);  // cudaStreamPerThread
#endif
  return stream;
}

// The libraries above the adapters catch std::bad_alloc, and nothing else.
class BadAlloc : public std::bad_alloc {
 public:
  // NOLINTNEXTLINE(bugprone-throw-keyword-missing): an exception copies its text without failing.
  explicit BadAlloc(OutOfMemory cause) : cause_(std::move(cause)) {}
  [[nodiscard]] const char* what() const noexcept override { return cause_.what(); }

 private:
  OutOfMemory cause_;
};

inline void* allocate_or_bad_alloc(const Allocator& allocator, std::size_t size, int device,
                                   snug_stream stream, std::size_t alignment) {
  try {
    return allocator.allocate(size, device, stream, alignment);
  } catch (const OutOfMemory& error) {
    throw BadAlloc(error);
  }
}

}  // namespace snug::detail
