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
  return handle_of(device);
}

cuda::Context CudaVendor::handle_of(int device) {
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
  Result error = driver_.stream_is_capturing.unchecked(stream, &status);
  // A thread may free on a stream without having any context.
  if (cuda::Context context = nullptr;
      error == cuda::error_invalid_context && !is_special(stream) &&
      driver_.stream_context.unchecked(stream, &context) == success) {
    const cuda::ContextScope scope(context);
    error = driver_.stream_is_capturing.unchecked(stream, &status);
  }
  return {error, error == success && status != cuda::capture_status_none};
}

Result CudaVendor::synchronize_device(int device) {
  unsigned flags = 0;
  int active = 0;
  const Result result = driver_.primary_state.unchecked(device, &flags, &active);
  if (result != success || active == 0) return result;
  const cuda::UnsafeCallScope scope(handle_of(device));
  return driver_.context_synchronize.unchecked();
}

Result CudaVendor::synchronize_stream(StreamHandle stream) {
  const cuda::RelaxedCaptureScope relaxed;
  return driver_.stream_synchronize.unchecked(stream);
}

Result CudaVendor::synchronize_copies(int device) {
  constexpr unsigned synchronous_copies = 0x80;
  if (set_flags_.unchecked == nullptr) return not_supported;
  const cuda::ContextScope scope(primary_of(device));
  unsigned flags = 0;
  if (const Result result = get_flags_.unchecked(&flags)) return result;
  return set_flags_.unchecked(flags | synchronous_copies);
}

void* CudaVendor::default_pool(int device) {
  const cuda::RelaxedCaptureScope relaxed;
  void* pool = nullptr;
  return default_pool_.unchecked(&pool, device) == success ? pool : nullptr;
}

void* CudaVendor::current_pool(int device) {
  const cuda::RelaxedCaptureScope relaxed;
  void* pool = nullptr;
  return current_pool_.unchecked(&pool, device) == success ? pool : nullptr;
}

std::size_t CudaVendor::pool_attribute(void* pool, PoolAttribute attribute) {
  const cuda::RelaxedCaptureScope relaxed;
  std::uint64_t value = 0;
  pool_attribute_(pool, static_cast<int>(attribute), &value);
  return value;
}

}  // namespace snug::hooks
