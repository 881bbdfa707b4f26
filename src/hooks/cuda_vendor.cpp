#include "hooks/cuda_vendor.hpp"

namespace snug::hooks {

int CudaVendor::device_count() {
  int count = 0;
  return driver_.device_count.unchecked(&count) == success ? count : 0;
}

cuda::Context CudaVendor::primary_of(int device) {
  if (device < 0 || device >= max_devices) return nullptr;
  unsigned flags = 0;
  int active = 0;
  if (driver_.primary_state.unchecked(device, &flags, &active) != success || active == 0)
    return nullptr;
  std::atomic<cuda::Context>& known = primaries_.at(static_cast<std::size_t>(device));
  if (known != nullptr) return known;
  cuda::Context context = nullptr;
  driver_.primary_retain(&context, device);
  driver_.primary_release(device);
  return known = context;
}

Context CudaVendor::describe(cuda::Context context) {
  if (context == nullptr) return {};
  for (std::size_t device = 0; device < primaries_.size(); ++device) {
    if (primaries_[device] == context) return {static_cast<int>(device), true};
  }
  if (driver_.context_push.unchecked(context) != success) return {};
  int device = no_device;
  const Result result = driver_.context_device.unchecked(&device);
  driver_.context_pop(&context);
  if (result != success || device >= max_devices) return {};
  return {device, primary_of(device) == context};
}

Context CudaVendor::current() {
  cuda::Context context = nullptr;
  return driver_.context_current.unchecked(&context) == success ? describe(context) : Context{};
}

Context CudaVendor::context_of(StreamHandle stream) {
  if (is_special(stream)) return current();
  cuda::Context context = nullptr;
  return driver_.stream_context.unchecked(stream, &context) == success ? describe(context)
                                                                       : Context{};
}

StreamState CudaVendor::state_of(StreamHandle stream) {
  int status = cuda::capture_status_none;
  const Result error = driver_.stream_is_capturing.unchecked(stream, &status);
  return {error, error == success && status != cuda::capture_status_none};
}

Result CudaVendor::synchronize_device(int device) {
  cuda::Context context = primary_of(device);
  if (context == nullptr) return success;
  const cuda::UnsafeCallScope scope(context);
  return driver_.context_synchronize.unchecked();
}

Result CudaVendor::synchronize_stream(StreamHandle stream) {
  const cuda::RelaxedCaptureScope relaxed;
  return driver_.stream_synchronize.unchecked(stream);
}

void* CudaVendor::default_pool(int device) {
  void* pool = nullptr;
  return default_pool_.unchecked(&pool, device) == success ? pool : nullptr;
}

void* CudaVendor::current_pool(int device) {
  void* pool = nullptr;
  return current_pool_.unchecked(&pool, device) == success ? pool : nullptr;
}

std::size_t CudaVendor::pool_attribute(void* pool, PoolAttribute attribute) {
  std::uint64_t value = 0;
  pool_attribute_(pool, static_cast<int>(attribute), &value);
  return value;
}

}  // namespace snug::hooks
