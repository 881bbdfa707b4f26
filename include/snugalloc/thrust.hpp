// For Thrust's containers, and for the temporary storage of its algorithms.
#pragma once

#include <thrust/device_ptr.h>
#include <thrust/mr/allocator.h>
#include <thrust/mr/memory_resource.h>

#include <cstddef>
#include <utility>

#include "snugalloc/adapting.hpp"

namespace snug {

/// A resource for Thrust's containers, and for its algorithms' temporary storage through
/// `thrust::cuda::par(&resource)`. Include `<snugalloc/thrust.hpp>`.
class ThrustResource final : public thrust::mr::memory_resource<thrust::device_ptr<void>> {
 public:
  /// Makes a resource that allocates and frees on `stream`, which must outlive it. Thrust's
  /// containers do their own work on the default stream, so pass another stream only if the
  /// resource serves algorithms that run there.
  explicit ThrustResource(Allocator allocator = {}, int device = 0, snug_stream stream = nullptr)
      : allocator_(std::move(allocator)), device_(device), stream_(detail::as_compiled(stream)) {}

  pointer do_allocate(std::size_t size, std::size_t alignment) override {
    return pointer(detail::allocate_or_bad_alloc(allocator_, size, device_, stream_, alignment));
  }

  void do_deallocate(pointer memory, std::size_t /*size*/, std::size_t /*alignment*/) override {
    detail::report(snug_free(allocator_.get(), memory.get(), stream_));
  }

 private:
  Allocator allocator_;
  int device_;
  snug_stream stream_;
};

/// An allocator for Thrust's vectors. Construct it from a pointer to a `ThrustResource`, which must
/// outlive it.
template <typename T>
using ThrustAllocator = thrust::mr::allocator<T, ThrustResource>;

}  // namespace snug
