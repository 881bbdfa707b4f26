// The two functions of PyTorch's pluggable allocator.
#include <stdexcept>
#include <string>

#include "api/handle.hpp"
#include "backend/registry.hpp"

namespace snug {
namespace {

Runtime& checked_runtime() {
  Runtime& runtime = default_allocator();
  // PyTorch would give host memory to kernels. Opening CUDA again throws the reason it is missing.
  if (runtime.settings().backend == "auto" &&
      runtime.backend().name() != std::string_view("cuda")) {
    open_backend("cuda");
    fail(Cause::unavailable, "there was no GPU when the default allocator was set up");
  }
  return runtime;
}

DeviceAllocator& torch_device(int index) {
  static Runtime& runtime = checked_runtime();
  return runtime.device(index);
}

}  // namespace
}  // namespace snug

void* snug_torch_malloc(size_t size, int device, snug_stream stream) {
  try {
    return snug::torch_device(device).allocate(size, stream);
  } catch (const snug::Failure& failure) {
    // Libraries that retry with a smaller batch look for PyTorch's own first words.
    const char* opening =
        failure.cause() == snug::Cause::out_of_memory ? "CUDA out of memory. " : "";
    throw std::runtime_error(fmt::format("{}snugalloc: {}", opening, failure.what()));
  }
}

void snug_torch_free(void* pointer, size_t /*size*/, int device, snug_stream stream) {
  if (pointer == nullptr) return;
  snug::report_on_failure([&] { snug::torch_device(device).free_as_allocated(pointer, stream); });
}
