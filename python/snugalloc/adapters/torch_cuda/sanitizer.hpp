// What PyTorch's checker of stream order has to hear of, if it is on.
#pragma once

#include <c10/core/impl/GPUTrace.h>

#include "pytorch.hpp"

namespace snug::torch_cuda {

inline void trace_allocation(const void* pointer) {
  if (const auto* sanitizer = c10::impl::GPUTrace::get_trace()) {
    (*sanitizer)->trace_gpu_memory_allocation(gpu_type, reinterpret_cast<uintptr_t>(pointer));
  }
}

inline void trace_free(const void* pointer) {
  if (const auto* sanitizer = c10::impl::GPUTrace::get_trace()) {
    (*sanitizer)->trace_gpu_memory_deallocation(gpu_type, reinterpret_cast<uintptr_t>(pointer));
  }
}

}  // namespace snug::torch_cuda
