// Python can set only two of the hooks. Without the third, Tensor.record_stream does nothing.
#include <c10/util/Exception.h>
#include <torch/csrc/xpu/XPUPluggableAllocator.h>

#include <exception>
#include <memory>
#include <string>

#include "hooks.hpp"

namespace snug::torch_xpu {
namespace {

namespace pluggable = torch::xpu::XPUPluggableAllocator;

// Made at the first allocation, since it starts the driver. Tensors may outlive static objects.
Hooks& hooks() {
  static auto* const made = new Hooks(Allocator());
  return *made;
}

void* allocate(std::size_t size, int device, sycl::queue* queue) {
  try {
    return hooks().allocate(size, device, queue);
  } catch (const OutOfMemory& error) {
    C10_THROW_ERROR(OutOfMemoryError, std::string("XPU out of memory. snugalloc: ") + error.what());
  }
}

void install() {
  const auto allocator = pluggable::createCustomAllocator(
      allocate, [](void* pointer, std::size_t, int, sycl::queue*) { hooks().free(pointer); });
  std::static_pointer_cast<pluggable::XPUPluggableAllocator>(allocator)->set_record_stream_fn(
      [](void* pointer, sycl::queue* queue) { hooks().record_stream(pointer, queue); });
  pluggable::changeCurrentAllocator(allocator);
}

}  // namespace
}  // namespace snug::torch_xpu

// Null, or why it could not be done.
extern "C" SNUG_API const char* snug_install_torch_xpu() {
  static std::string problem;
  try {
    snug::torch_xpu::install();
    return nullptr;
  } catch (const std::exception& error) {
    problem = error.what();
    return problem.c_str();
  }
}
