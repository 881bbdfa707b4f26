// PyTorch's streams, as the heap needs to see them.
#pragma once

#include <array>

#include "heap.hpp"

namespace snug::torch_cuda {

// An ExternalStream's id is its handle, which is even. It may be destroyed; PyTorch's own never
// are.
inline bool is_external(const c10::cuda::CUDAStream& stream) {
  return stream.id() != 0 && stream.id() % 2 == 0;
}

// Attaches a stream of PyTorch's own on first sight, so that its frees need no events.
inline cudaStream_t handle_of(const c10::cuda::CUDAStream& stream) {
  cudaStream_t handle = stream.stream();
  if (handle == nullptr || is_external(stream)) return handle;
  thread_local std::array<cudaStream_t, 512> attached{};
  const auto key = static_cast<size_t>((stream.id() / 2) + (int64_t{5} * stream.device_index()));
  cudaStream_t& seen = attached[key % attached.size()];
  if (seen == handle) return handle;
  const snug_status status = snug_attach_stream(device_heap(), stream.device_index(), handle);
  // Not while it is capturing, nor in a forked child.
  if (status == SNUG_ERROR_UNSUPPORTED) return handle;
  check(status);
  return seen = handle;
}

inline void record_stream(void* buffer, const c10::cuda::CUDAStream& stream) {
  check(snug_record_stream_of(device_heap(), buffer, stream.device_index(), handle_of(stream)));
}

inline bool is_capturing(cudaStream_t stream) {
  // A default stream is never captured, and asking would start the thread's current device.
  if (stream == nullptr) return false;
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  C10_CUDA_CHECK(cudaStreamIsCapturing(stream, &status));
  return status != cudaStreamCaptureStatusNone;
}

}  // namespace snug::torch_cuda
