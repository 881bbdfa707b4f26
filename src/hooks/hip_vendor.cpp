// HIP's runtime as the program has loaded it. These few calls are the same in ROCm 5, 6 and 7, so
// this needs no SDK.
#include <dlfcn.h>

#include "backend/own_call.hpp"
#include "base/error.hpp"
#include "hooks/libraries.hpp"
#include "hooks/vendor.hpp"

namespace snug::hooks {
namespace {

void* look_up_in_hip(const char* symbol) {
  Dl_info runtime{};
  const bool loaded = dladdr(snug_hooks_table.real[index_of(Entry::hipMalloc)], &runtime) != 0;
  const OwnCall own;
  void* found =
      loaded ? dlsym(dlopen(runtime.dli_fname, RTLD_LAZY | RTLD_NOLOAD), symbol) : nullptr;
  if (found == nullptr) fail(Cause::unsupported, "the HIP runtime lacks {}", symbol);
  return found;
}

template <typename... Arguments>
struct HipFunction {
  explicit HipFunction(const char* symbol)
      : call(reinterpret_cast<int (*)(Arguments...)>(look_up_in_hip(symbol))) {}

  int (*call)(Arguments...);
};

class HipVendor final : public Vendor {
 public:
  [[nodiscard]] const char* backend() const override { return "hip"; }
  [[nodiscard]] const char* obstacle() const override {
    return count_loaded("libamdhip64") > 1
               ? "the program uses another HIP runtime than the hip backend was built for"
               : nullptr;
  }
  [[nodiscard]] bool shares_parts() const override { return true; }

  int device_count() override {
    int count = 0;
    return ask(device_count_, &count) ? count : 0;
  }

  Context current() override {
    int device = no_device;
    return ask(get_device_, &device) ? context_on(device) : Context{};
  }

  Context context_of(StreamHandle stream) override {
    return is_special(stream) ? current() : context_on(stream_device_.call(stream));
  }

  StreamState state_of(StreamHandle stream) override {
    int status = 0;
    const Result error = is_capturing_.call(native(stream), &status);
    take_back(error);
    return {error, error == success && status != 0};
  }

  Result synchronize_device(int device) override {
    const int before = current().device;
    if (const Result result = set_device_.call(device)) return result;
    const Result waited = synchronize_device_.call();
    const Result restored = set_device_.call(before);
    return waited != success ? waited : restored;
  }

  Result synchronize_stream(StreamHandle stream) override {
    return synchronize_stream_.call(native(stream));
  }

  // No call sets an error, so this makes one that is sure to fail.
  Result raise(Result error) override {
    void* never = nullptr;
    if (error == invalid_value) device_count_.call(nullptr);
    if (error == out_of_memory) allocate_.call(&never, max_bytes);
    return error;
  }

  void take_back(Result error) override {
    if (error != success && peek_at_error_.call() == error) take_error_.call();
  }

  void* default_pool(int device) override {
    void* pool = nullptr;
    return ask(default_pool_, &pool, device) ? pool : nullptr;
  }

  void* current_pool(int device) override {
    void* pool = nullptr;
    return ask(current_pool_, &pool, device) ? pool : nullptr;
  }

  std::size_t pool_attribute(void* pool, PoolAttribute attribute) override {
    std::uint64_t value = 0;
    int mode = cuda::capture_mode_relaxed;  // Or the question might break a capture.
    const bool relaxed = ask(exchange_capture_mode_, &mode);
    const bool answered =
        relaxed && ask(pool_attribute_, pool, static_cast<int>(attribute), &value);
    if (!(relaxed && ask(exchange_capture_mode_, &mode)) || !answered) {
      fail(Cause::driver, "hipMemPoolGetAttribute failed");
    }
    return value;
  }

 private:
  static Context context_on(int device) {
    return device >= 0 && device < max_devices ? Context{device, true} : Context{};
  }

  // Some of ROCm's calls take hipStreamLegacy for a pointer and follow it.
  static StreamHandle native(StreamHandle stream) {
    return to_address(stream) == cuda::stream_legacy ? nullptr : stream;
  }

  template <typename Function, typename... Arguments>
  bool ask(const Function& function, Arguments... arguments) {
    const Result result = function.call(arguments...);
    take_back(result);
    return result == success;
  }

  const HipFunction<> peek_at_error_{"hipPeekAtLastError"};
  const HipFunction<> take_error_{"hipGetLastError"};
  const HipFunction<int*> device_count_{"hipGetDeviceCount"};
  const HipFunction<void**, std::size_t> allocate_{"hipMalloc"};
  const HipFunction<int*> get_device_{"hipGetDevice"};
  const HipFunction<int> set_device_{"hipSetDevice"};
  const HipFunction<StreamHandle> stream_device_{"hipGetStreamDeviceId"};
  const HipFunction<StreamHandle, int*> is_capturing_{"hipStreamIsCapturing"};
  const HipFunction<int*> exchange_capture_mode_{"hipThreadExchangeStreamCaptureMode"};
  const HipFunction<> synchronize_device_{"hipDeviceSynchronize"};
  const HipFunction<StreamHandle> synchronize_stream_{"hipStreamSynchronize"};
  const HipFunction<void**, int> default_pool_{"hipDeviceGetDefaultMemPool"};
  const HipFunction<void**, int> current_pool_{"hipDeviceGetMemPool"};
  const HipFunction<void*, int, std::uint64_t*> pool_attribute_{"hipMemPoolGetAttribute"};
};

}  // namespace

std::unique_ptr<Vendor> open_hip_vendor() {
  return std::make_unique<HipVendor>();
}

}  // namespace snug::hooks
