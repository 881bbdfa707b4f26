// PyTorch for ROCm, under the names that it has for CUDA.
#pragma once

#include <c10/hip/HIPAllocatorConfig.h>
#include <c10/hip/HIPCachingAllocator.h>
#include <c10/hip/HIPGuard.h>

#include <string_view>

#define cudaError_t hipError_t
#define cudaFree hipFree
#define cudaGetErrorString hipGetErrorString
#define cudaGetLastError hipGetLastError
#define cudaIpcCloseMemHandle hipIpcCloseMemHandle
#define cudaIpcGetMemHandle hipIpcGetMemHandle
#define cudaIpcMemHandle_t hipIpcMemHandle_t
#define cudaIpcMemLazyEnablePeerAccess hipIpcMemLazyEnablePeerAccess
#define cudaIpcOpenMemHandle hipIpcOpenMemHandle
#define cudaMalloc hipMalloc
#define cudaMemcpy hipMemcpy
#define cudaMemcpyAsync hipMemcpyAsync
#define cudaMemcpyDeviceToDevice hipMemcpyDeviceToDevice
#define cudaMemcpyPeerAsync hipMemcpyPeerAsync
#define cudaStreamCaptureModeRelaxed hipStreamCaptureModeRelaxed
#define cudaStreamCaptureStatus hipStreamCaptureStatus
#define cudaStreamCaptureStatusNone hipStreamCaptureStatusNone
#define cudaStreamIsCapturing hipStreamIsCapturing
#define cudaStream_t hipStream_t

// Before 2.11, c10 has names and a device type of its own for HIP. ATen presents those as CUDA.
#if !SNUG_TORCH_SINCE(11)
#include <ATen/hip/impl/HIPCachingAllocatorMasqueradingAsCUDA.h>

namespace c10::cuda {
using namespace c10::hip;
}
#define C10_CUDA_CHECK C10_HIP_CHECK
#define CUDAAllocator HIPAllocator
#define CUDAAllocatorConfig HIPAllocatorConfig
#define CUDACachingAllocator HIPCachingAllocator
#define CUDAGuard HIPGuard
#define CUDAStream HIPStream
#define CUDAStreamCaptureModeGuard HIPStreamCaptureModeGuard
#define FreeCudaMemoryCallbacksRegistry FreeHipMemoryCallbacksRegistry
#define getCurrentCUDAStream getCurrentHIPStream
#endif

namespace snug::torch_cuda {

inline constexpr std::string_view backend_name = "hip";
inline constexpr std::string_view c10_library = "libc10_hip.so";
inline constexpr const char* platform = SNUG_TORCH_SINCE(11) ? "CUDA" : "HIP";
inline constexpr c10::DeviceType gpu_type = SNUG_TORCH_SINCE(11) ? c10::kCUDA : c10::kHIP;
// Whether ATen calls the allocator through a wrapper, which keeps the one of its first call.
inline constexpr bool is_wrapped = !SNUG_TORCH_SINCE(11);

inline c10::Allocator* allocator_of_tensors() {
#if SNUG_TORCH_SINCE(11)
  return c10::cuda::CUDACachingAllocator::get();
#else
  return c10::hip::HIPCachingAllocatorMasqueradingAsCUDA::get();
#endif
}

inline void* allocation_around(void* pointer) {
  void* base = nullptr;
  size_t size = 0;
  C10_CUDA_CHECK(hipMemGetAddressRange(&base, &size, pointer));
  return base;
}

}  // namespace snug::torch_cuda
