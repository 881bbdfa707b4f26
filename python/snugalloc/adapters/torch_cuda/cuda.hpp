// What is particular to PyTorch for CUDA. rocm.hpp has the same for ROCm.
#pragma once

#include <c10/cuda/CUDAAllocatorConfig.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <dlfcn.h>

#include <string_view>

namespace snug::torch_cuda {

inline constexpr std::string_view backend_name = "cuda";
inline constexpr std::string_view c10_library = "libc10_cuda.so";
inline constexpr const char* platform = "CUDA";
inline constexpr c10::DeviceType gpu_type = c10::kCUDA;
inline constexpr bool is_wrapped = false;

inline c10::Allocator* allocator_of_tensors() {
  return c10::cuda::CUDACachingAllocator::get();
}

// The start of the driver allocation that holds a byte. The runtime has no call for that.
inline void* allocation_around(void* pointer) {
  static const auto ask = reinterpret_cast<int (*)(unsigned, const int*, void**, void*)>(
      dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuPointerGetAttributes"));
  constexpr int range_start = 11;
  void* base = nullptr;
  void* answer = static_cast<void*>(&base);
  const int error = ask(1, &range_start, &answer, pointer);
  TORCH_CHECK(error == 0, "snugalloc: cuPointerGetAttributes failed with CUDA error ", error);
  return base;
}

}  // namespace snug::torch_cuda
