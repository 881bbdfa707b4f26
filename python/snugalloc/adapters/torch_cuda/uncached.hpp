#pragma once

#include <c10/core/impl/GPUTrace.h>
#include <c10/util/env.h>

#include <atomic>

#include "heap.hpp"

namespace snug::torch_cuda {

// PyTorch's switch for the cache. While it is off, each tensor is the driver's own allocation, as
// memory checkers need, and is in no statistics.
class Uncached {
 public:
  void set_caching(bool on) {
    caching_ = on;
    if (!on) was_used_ = true;
  }
  [[nodiscard]] bool caching() const { return caching_; }
  [[nodiscard]] bool applies() const { return forced_ || !caching_; }
  [[nodiscard]] bool has(const void* pointer) const {
    return (forced_ || was_used_) && buffer_around(pointer).owned == 0;
  }

  static void* allocate(size_t size) {
    void* pointer = nullptr;
    C10_CUDA_CHECK(cudaMalloc(&pointer, size));
    if (const auto* sanitizer = c10::impl::GPUTrace::get_trace()) {
      (*sanitizer)->trace_gpu_memory_allocation(c10::kCUDA, reinterpret_cast<uintptr_t>(pointer));
    }
    return pointer;
  }

  static void free(void* pointer) noexcept {
    warn_on_failure([&] {
      if (const auto* sanitizer = c10::impl::GPUTrace::get_trace()) {
        (*sanitizer)
            ->trace_gpu_memory_deallocation(c10::kCUDA, reinterpret_cast<uintptr_t>(pointer));
      }
      C10_CUDA_CHECK(cudaFree(pointer));
    });
  }

 private:
  const bool forced_ = c10::utils::check_env("PYTORCH_NO_CUDA_MEMORY_CACHING") == true;
  std::atomic<bool> caching_ = true;
  std::atomic<bool> was_used_ = false;
};

}  // namespace snug::torch_cuda
