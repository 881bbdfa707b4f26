// PyTorch's headers for its GPUs, and the names that differ between its releases.
#pragma once

#include <torch/csrc/api/include/torch/version.h>

// For `#if`.
#define SNUG_TORCH_SINCE(minor) (TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= (minor))

#ifdef USE_ROCM
#include "rocm.hpp"
#else
#include "cuda.hpp"
#endif

namespace snug::torch_cuda {

namespace caching = c10::cuda::CUDACachingAllocator;
using PoolId = decltype(caching::SegmentInfo::owner_private_pool_id);

#if SNUG_TORCH_SINCE(11)
using Annotation = c10::CachingDeviceAllocator::AnnotationEntry;
#else
using Annotation = caching::AnnotationEntry;
#endif

#if SNUG_TORCH_SINCE(10)
inline double configured_fraction() {
  return caching::CUDAAllocatorConfig::per_process_memory_fraction();
}
inline std::string last_settings() {
  return c10::CachingAllocator::AcceleratorAllocatorConfig::last_allocator_settings();
}
#else
inline double configured_fraction() {
  return 1;
}
inline std::string last_settings() {
  return caching::CUDAAllocatorConfig::last_allocator_settings();
}
#endif

}  // namespace snug::torch_cuda
