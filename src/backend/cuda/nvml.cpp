#include "backend/cuda/nvml.hpp"

#include <dlfcn.h>

#include <optional>

#include "base/error.hpp"

namespace snug::nvml {
namespace {

void* shared_object() {
  static void* const opened = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  return opened;
}

// It is never shut down, since any thread may be in it until the process ends.
std::optional<Library> start() {
  if (shared_object() == nullptr) return {};
  const Function<> init("nvmlInit_v2");
  const Result result = init.unchecked();
  if (result == error_driver_not_loaded) return {};
  init.check(result);
  return Library();
}

}  // namespace

void* look_up(const char* symbol) {
  void* found = dlsym(shared_object(), symbol);
  if (found == nullptr) fail(Cause::unsupported, "NVIDIA's management library lacks {}", symbol);
  return found;
}

void throw_failure(Result result, const char* call) {
  const char* text = reinterpret_cast<const char* (*)(Result)>(look_up("nvmlErrorString"))(result);
  fail(Cause::driver, "{} failed: {} ({})", call, text != nullptr ? text : "unknown", result);
}

const Library* library() {
  static const std::optional<Library> started = start();
  return started ? &*started : nullptr;
}

}  // namespace snug::nvml
