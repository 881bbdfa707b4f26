// Tensors that go to other processes. Pages travel by ticket. A driver allocation travels by CUDA's
// own handle, in the form that PyTorch's allocator sends and reads.
#include <cstring>

#include "allocator.hpp"

namespace snug::torch_cuda {
namespace {

// A version of PyTorch's format, and the letter for a driver allocation.
constexpr std::string_view plain_prefix = "\1c";

template <typename Value>
std::string bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

caching::ShareableHandle share_plainly(void* pointer) {
  void* base = allocation_around(pointer);
  cudaIpcMemHandle_t handle;
  if (const cudaError_t error = cudaIpcGetMemHandle(&handle, base)) {
    static_cast<void>(cudaGetLastError());
    TORCH_CHECK(false, "snugalloc: ", pointer,
                " cannot be shared between processes: ", cudaGetErrorString(error));
  }
  return {static_cast<char*>(pointer) - static_cast<char*>(base),
          std::string(plain_prefix) + bytes_of(handle)};
}

// The driver counts how often a handle is open.
std::shared_ptr<void> open_plainly(const char* bytes) {
  cudaIpcMemHandle_t handle;
  std::memcpy(&handle, bytes, sizeof(handle));
  void* pointer = nullptr;
  C10_CUDA_CHECK(cudaIpcOpenMemHandle(&pointer, handle, cudaIpcMemLazyEnablePeerAccess));
  return {pointer, [device = c10::cuda::current_device()](void* opened) {
            warn_on_failure([&] {
              const c10::cuda::CUDAGuard on_device(device);
              C10_CUDA_CHECK(cudaIpcCloseMemHandle(opened));
            });
          }};
}

}  // namespace

caching::ShareableHandle Allocator::shareIpcHandle(void* pointer) {
  const snug_pointer_info buffer = buffer_around(pointer);
  TORCH_CHECK(buffer.owned != 0, "snugalloc: ", pointer, " is in no live buffer");
  snug_ticket ticket;
  const snug_status status = snug_export(device_heap(), buffer.base, &ticket);
  if (status == SNUG_ERROR_UNSUPPORTED) return share_plainly(pointer);
  check(status);
  return {static_cast<char*>(pointer) - static_cast<char*>(buffer.base), bytes_of(ticket)};
}

std::shared_ptr<void> Allocator::getIpcDevPtr(std::string handle) {
  if (handle.size() == plain_prefix.size() + sizeof(cudaIpcMemHandle_t) &&
      handle[1] == plain_prefix[1]) {
    return open_plainly(&handle[plain_prefix.size()]);
  }
  snug_ticket ticket;
  TORCH_CHECK(handle.size() == sizeof(ticket),
              "snugalloc: this tensor comes from a process that is not on snugalloc, and has "
              "expandable segments; put both on snugalloc");
  std::memcpy(&ticket, handle.data(), sizeof(ticket));
  void* pointer = nullptr;
  check(snug_import(device_heap(), &ticket, c10::cuda::current_device(), &pointer, nullptr));
  return {pointer, [](void* opened) {
            warn_on_failure([&] { check(snug_close_import(device_heap(), opened)); });
          }};
}

}  // namespace snug::torch_cuda
