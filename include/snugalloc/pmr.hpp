// For the standard library's containers.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory_resource>
#include <utility>

#include "snugalloc/adapting.hpp"

namespace snug {

/// A resource for `std::pmr` containers. Include `<snugalloc/pmr.hpp>`.
class PmrResource final : public std::pmr::memory_resource {
 public:
  /// Makes a resource that frees on `stream`, which must outlive it. This throws unless the host
  /// can touch the memory at once: any memory of the `host` backend, or managed or pinned memory
  /// without `SNUG_STREAM_ORDERED`.
  explicit PmrResource(Allocator allocator, int device = 0, snug_stream stream = nullptr)
      : allocator_(std::move(allocator)), device_(device), stream_(stream) {
    if (allocator_.heap_info(device).host_accessible == 0) {
      throw Error(SNUG_ERROR_INVALID_ARGUMENT,
                  "std::pmr needs memory that the host can touch at once: choose managed or pinned "
                  "memory, without SNUG_STREAM_ORDERED");
    }
  }

 private:
  void* do_allocate(std::size_t size, std::size_t alignment) override {
    return detail::allocate_or_bad_alloc(allocator_, std::max<std::size_t>(size, 1), device_,
                                         stream_, alignment);
  }

  void do_deallocate(void* pointer, std::size_t /*size*/, std::size_t /*alignment*/) override {
    detail::report(snug_free(allocator_.get(), pointer, stream_));
  }

  [[nodiscard]] bool do_is_equal(const std::pmr::memory_resource& other) const noexcept override {
    const auto* ours = dynamic_cast<const PmrResource*>(&other);
    return ours != nullptr && ours->allocator_.get() == allocator_.get() &&
           ours->device_ == device_ && ours->stream_ == stream_;
  }

  Allocator allocator_;
  int device_;
  snug_stream stream_;
};

}  // namespace snug
