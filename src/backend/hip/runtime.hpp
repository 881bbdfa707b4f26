// HIP's runtime API, with errors as exceptions.
#pragma once

#include <hip/hip_runtime_api.h>

#include "backend/own_call.hpp"
#include "base/error.hpp"

namespace snug::hip {

// HIP keeps the last error, and the caller's next hipGetLastError would take it for their own.
inline void forget_error(hipError_t ours) {
  if (hipPeekAtLastError() == ours) static_cast<void>(hipGetLastError());
}

inline void check(hipError_t result, const char* call) {
  if (result == hipSuccess) return;
  forget_error(result);
  Cause cause = Cause::driver;
  if (result == hipErrorOutOfMemory) cause = Cause::out_of_memory;
  if (result == hipErrorHostMemoryAlreadyRegistered) cause = Cause::invalid_argument;
  if (result == hipErrorNotSupported) cause = Cause::unsupported;
  fail(cause, "{} failed: {} ({})", call, hipGetErrorString(result), static_cast<int>(result));
}

#define SNUG_HIP(call, ...) ::snug::hip::check((::snug::OwnCall(), call(__VA_ARGS__)), #call)

// Whether the result is the answer `expected`, which HIP gives as an error. Other errors throw.
inline bool answers(hipError_t result, hipError_t expected, const char* call) {
  if (result == expected) {
    forget_error(result);
    return true;
  }
  check(result, call);
  return false;
}

// Makes a device current on this thread for a while. It relaxes the thread's capture mode too:
// otherwise asking about an event, or allocating, breaks another thread's capture.
class DeviceScope {
 public:
  explicit DeviceScope(int device) : device_(device) {
    SNUG_HIP(hipGetDevice, &previous_);
    if (previous_ != device_) SNUG_HIP(hipSetDevice, device_);
    undo_on_failure([&] { SNUG_HIP(hipThreadExchangeStreamCaptureMode, &mode_); },
                    [&] { SNUG_HIP(hipSetDevice, previous_); });
  }
  ~DeviceScope() {
    report_on_failure([&] { SNUG_HIP(hipThreadExchangeStreamCaptureMode, &mode_); });
    if (previous_ != device_) report_on_failure([&] { SNUG_HIP(hipSetDevice, previous_); });
  }
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  int device_;
  int previous_ = 0;
  hipStreamCaptureMode mode_ = hipStreamCaptureModeRelaxed;
};

}  // namespace snug::hip
