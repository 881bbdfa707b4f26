// What the adapters share. The libraries above them catch std::bad_alloc, and nothing else.
#pragma once

#include <cstddef>
#include <new>

#include "snugalloc/allocator.hpp"

namespace snug::detail {

class BadAlloc : public std::bad_alloc {
 public:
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
