// The two functions of PyTorch's pluggable allocator.

#include "api/handle.hpp"
#include "backend/registry.hpp"

namespace snug {
namespace {

Instance& checked_runtime() {
  Instance& runtime = default_allocator().runtime;
  // PyTorch would give host memory to kernels. Opening CUDA again throws the reason it is missing.
  const std::string_view backend = runtime.backend->name();
  if (runtime.settings.backend == "auto" && backend != "cuda" && backend != "hip") {
    open_backend("cuda");
    fail(Cause::unavailable, "there was no GPU when the default allocator was set up");
  }
  return runtime;
}

Instance& torch_runtime() {
  static Instance& runtime = checked_runtime();
  return runtime;
}

}  // namespace
}  // namespace snug

void* snug_torch_malloc(size_t size, int device, snug_stream stream) {
  try {
    return snug::torch_runtime().heaps.at(device).allocate(size, stream);
  } catch (const snug::Failure& failure) {
    // Libraries that retry with a smaller batch look for PyTorch's own first words.
    const char* opening =
        failure.cause() == snug::Cause::out_of_memory ? "CUDA out of memory. " : "";
    throw std::runtime_error(fmt::format("{}snugalloc: {}", opening, failure.what()));
  }
}

void snug_torch_free(void* pointer, size_t /*size*/, int device, snug_stream stream) {
  if (pointer == nullptr) return;
  snug::report_on_failure([&] {
    snug::Instance& runtime = snug::torch_runtime();
    if (runtime.is_reentered()) {
      runtime.free_deferred(pointer);
    } else if (!runtime.skips_free(pointer)) {
      runtime.heaps.at(device).free_on_own_stream(pointer, stream);
    }
  });
}
