#include "backend/cuda/driver.hpp"

#include <dlfcn.h>

#include "backend/own_call.hpp"
#include "base/error.hpp"

namespace snug::cuda {
namespace {

Cause cause_of(Result result) {
  if (result == error_out_of_memory) return Cause::out_of_memory;
  if (result == error_no_device || result == error_stub_library) return Cause::unavailable;
  if (result == error_already_registered) return Cause::invalid_argument;
  if (result == error_not_supported || result == error_too_many_peers) return Cause::unsupported;
  return Cause::driver;
}

}  // namespace

void* look_up(const char* symbol, Entry entry) {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail(Cause::unavailable, "no NVIDIA driver: {}", dlerror());
  const OwnCall own;
  void* found = dlsym(library, symbol);
  if (found != nullptr || entry == Entry::optional) return found;
  fail(Cause::unsupported, "the NVIDIA driver lacks {}; it must support CUDA 12.0 or later",
       symbol);
}

const Driver& driver() {
  static const Driver loaded;
  return loaded;
}

bool device_has(int device, int attribute) {
  int value = 0;
  driver().device_attribute(&value, attribute, device);
  return value != 0;
}

void throw_failure(Result result, const char* call) {
  const auto text = [result](const Function<Result, const char**>& lookup) {
    const char* found = nullptr;
    return lookup.unchecked(result, &found) == success && found != nullptr ? found : "unknown";
  };
  fail(cause_of(result), "{} failed: {} ({}, {})", call, text(driver().error_string),
       text(driver().error_name), result);
}

ContextScope::ContextScope(Context context) {
  Context current = nullptr;
  driver().context_current(&current);
  if (current == context) return;
  driver().context_push(context);
  pushed_ = true;
}

ContextScope::~ContextScope() {
  Context popped = nullptr;
  if (pushed_) report_on_failure([&] { driver().context_pop(&popped); });
}

RelaxedCaptureScope::RelaxedCaptureScope() {
  driver().exchange_capture_mode(&mode_);
}

RelaxedCaptureScope::~RelaxedCaptureScope() {
  report_on_failure([&] { driver().exchange_capture_mode(&mode_); });
}

}  // namespace snug::cuda
