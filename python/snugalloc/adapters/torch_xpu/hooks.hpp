// The three functions of PyTorch's pluggable allocator for Intel GPUs. It takes no PyTorch to build
// them, so they are tested on SYCL's CPU device.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <string>
#include <sycl/queue.hpp>
#include <sycl/usm.hpp>
#include <utility>
#include <vector>

#include "snugalloc/allocator.hpp"

namespace snug::torch_xpu {

// No queue is attached. PyTorch's own live for ever, but it passes a program's in the same way.
class Hooks {
 public:
  explicit Hooks(Allocator allocator)
      : allocator_(on_sycl(std::move(allocator))),
        matched_(static_cast<std::size_t>(allocator_.device_count())) {}

  // Throws, and never gives null: PyTorch does not check, and keeps its records by pointer.
  void* allocate(std::size_t size, int device, sycl::queue* queue) {
    void* pointer = allocator_.allocate(std::max<std::size_t>(size, 1), device, queue);
    std::atomic<bool>& matched = matched_.at(static_cast<std::size_t>(device));
    if (matched.load(std::memory_order_relaxed)) return pointer;
    if (sycl::get_pointer_device(pointer, queue->get_context()) != queue->get_device()) {
      free(pointer);
      throw Error(SNUG_ERROR_INVALID_DEVICE,
                  "PyTorch and snugalloc number the GPUs differently; set ONEAPI_DEVICE_SELECTOR "
                  "so that only those that PyTorch uses are seen");
    }
    matched = true;
    return pointer;
  }

  // PyTorch passes the queue of the allocation too, but that may be gone.
  void free(void* pointer) const noexcept {
    detail::report(snug_free_as_allocated(allocator_.get(), pointer));
  }

  // PyTorch calls this for any tensor, even one over memory that is not its own.
  void record_stream(void* pointer, sycl::queue* queue) const {
    if (pointer == nullptr) return;
    const snug_status status = snug_record_stream(allocator_.get(), pointer, queue);
    if (status != SNUG_ERROR_INVALID_POINTER) detail::check(status);
  }

 private:
  static Allocator on_sycl(Allocator allocator) {
    if (allocator.backend() == "sycl") return allocator;
    const std::string message = "PyTorch on Intel GPUs needs the sycl backend, not " +
                                std::string(allocator.backend()) +
                                "; set SNUGALLOC_CONF=backend:sycl, and see 'snugalloc info'";
    throw Error(SNUG_ERROR_UNAVAILABLE, message.c_str());
  }

  Allocator allocator_;
  std::vector<std::atomic<bool>> matched_;  // Whether a number is known to mean the same device.
};

}  // namespace snug::torch_xpu
