// A resource for CCCL's cuda::mr, which RMM takes. CCCL 3.1 renamed the calls; both sets are here.
#pragma once

#include <cstddef>
#include <cuda/memory_resource>
#include <cuda/stream_ref>
#include <utility>

#include "snugalloc/adapting.hpp"

namespace snug {

/// A resource for CCCL's `cuda::mr`, from CCCL 3.0 on, and so for RMM. It serves device, managed or
/// pinned memory, all of which a device can reach. Include `<snugalloc/cuda_mr.hpp>`.
class CudaResource {
 public:
  /// Makes a resource on one device's heap.
  explicit CudaResource(Allocator allocator = {}, int device = 0)
      : allocator_(std::move(allocator)), device_(device) {}

  /// Allocates memory that `stream` may use at once.
  void* allocate(::cuda::stream_ref stream, std::size_t size, std::size_t alignment = 0) {
    return detail::allocate_or_bad_alloc(allocator_, size, device_,
                                         detail::as_compiled(stream.get()), alignment);
  }
  /// Frees memory in the order of `stream`.
  void deallocate(::cuda::stream_ref stream, void* pointer, std::size_t /*size*/,
                  std::size_t /*alignment*/ = 0) noexcept {
    detail::report(snug_free(allocator_.get(), pointer, detail::as_compiled(stream.get())));
  }

  /// Allocates memory that any stream may use. To ensure that, it waits for the default stream.
  void* allocate_sync(std::size_t size, std::size_t alignment = 0) {
    void* pointer = allocate(default_stream(), size, alignment);
    try {
      allocator_.synchronize(device_, detail::as_compiled(nullptr));
    } catch (...) {
      deallocate(default_stream(), pointer, size);
      throw;
    }
    return pointer;
  }
  /// Frees memory after all queued work, because callers may count on the wait that `cudaFree` has.
  void deallocate_sync(void* pointer, std::size_t /*size*/,
                       std::size_t /*alignment*/ = 0) noexcept {
    detail::report(snug_free(allocator_.get(), pointer, SNUG_STREAM_ANY));
  }

  // CCCL 3.0 and before.
  void* allocate(std::size_t size, std::size_t alignment) { return allocate_sync(size, alignment); }
  void deallocate(void* pointer, std::size_t size, std::size_t alignment) noexcept {
    deallocate_sync(pointer, size, alignment);
  }
  void* allocate_async(std::size_t size, std::size_t alignment, ::cuda::stream_ref stream) {
    return allocate(stream, size, alignment);
  }
  void deallocate_async(void* pointer, std::size_t size, std::size_t alignment,
                        ::cuda::stream_ref stream) noexcept {
    deallocate(stream, pointer, size, alignment);
  }

  friend bool operator==(const CudaResource& a, const CudaResource& b) noexcept {
    return a.allocator_.get() == b.allocator_.get() && a.device_ == b.device_;
  }
  friend bool operator!=(const CudaResource& a, const CudaResource& b) noexcept {
    return !(a == b);
  }
  friend void get_property(const CudaResource& /*resource*/,
                           ::cuda::mr::device_accessible /*property*/) noexcept {}

 private:
  static ::cuda::stream_ref default_stream() { return {cudaStream_t{}}; }

  Allocator allocator_;
  int device_;
};

}  // namespace snug
