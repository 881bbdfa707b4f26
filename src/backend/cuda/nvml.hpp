// NVIDIA's management library, loaded on first use.
#pragma once

#include "backend/cuda/nvml_abi.hpp"

namespace snug::nvml {

void* look_up(const char* symbol);
[[noreturn]] void throw_failure(Result result, const char* call);

template <typename... Args>
class Function {
 public:
  explicit Function(const char* name)
      : name_(name), function_(reinterpret_cast<Result (*)(Args...)>(look_up(name))) {}

  [[nodiscard]] Result unchecked(Args... args) const { return function_(args...); }
  void operator()(Args... args) const { check(unchecked(args...)); }
  // False if the device has no such thing, or keeps it from this user.
  [[nodiscard]] bool if_available(Args... args) const { return is_available(unchecked(args...)); }

  void check(Result result) const {
    if (result != success) throw_failure(result, name_);
  }
  [[nodiscard]] bool is_available(Result result) const {
    if (result == error_not_supported || result == error_no_permission || result == error_not_found)
      return false;
    check(result);
    return true;
  }

 private:
  const char* name_;
  Result (*function_)(Args...);
};

using ListProcesses = Function<Handle, unsigned*, ProcessInfo*>;

struct Library {
  Function<unsigned*> device_count{"nvmlDeviceGetCount_v2"};
  Function<unsigned, Handle*> device{"nvmlDeviceGetHandleByIndex_v2"};
  Function<Handle, char*, unsigned> uuid{"nvmlDeviceGetUUID"};
  Function<Handle, char*, unsigned> name{"nvmlDeviceGetName"};
  Function<Handle, Memory*> memory{"nvmlDeviceGetMemoryInfo_v2"};
  Function<Handle, unsigned*, unsigned*> mig_mode{"nvmlDeviceGetMigMode"};
  Function<Handle, unsigned*> most_instances{"nvmlDeviceGetMaxMigDeviceCount"};
  Function<Handle, unsigned, Handle*> instance{"nvmlDeviceGetMigDeviceHandleByIndex"};
  ListProcesses compute_processes{"nvmlDeviceGetComputeRunningProcesses_v2"};
  ListProcesses graphics_processes{"nvmlDeviceGetGraphicsRunningProcesses_v2"};
};

// Null if it is not installed, or the driver is not loaded. After a failure it tries again.
const Library* library();

}  // namespace snug::nvml
