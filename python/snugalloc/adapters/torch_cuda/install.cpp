#include "allocator.hpp"
#include "pinned.hpp"

// Returns null, or why it cannot be done. It makes no driver call, so the process may still fork.
extern "C" SNUG_API const char* snug_install_torch_cuda() {
  using namespace snug::torch_cuda;
  Allocator& ours = Allocator::get();
  if (caching::get() == &ours) return nullptr;
  if (caching::get()->initialized()) {
    return "PyTorch has already started CUDA with its own allocator. Call snugalloc.install() "
           "before the first use of the GPU, or start the program with 'snugalloc run --'";
  }
  constexpr uint8_t above_pytorch = 1;
  ours.take_the_place_of(*caching::get());
  caching::CUDAAllocator* const replaced = caching::allocator.exchange(&ours);
  if (is_wrapped && allocator_of_tensors()->raw_deleter() != ours.raw_deleter()) {
    caching::allocator = replaced;
    return "PyTorch has already been asked about its own allocator, and keeps that one. Call "
           "snugalloc.install() before 'import torch', or start the program with 'snugalloc run "
           "--'";
  }
  c10::SetAllocator(c10::kCUDA, &ours, above_pytorch);
  at::setHostAllocator(c10::kCUDA, new PinnedAllocator(ours.pools()), above_pytorch);
  return nullptr;
}

// Returns 1 if the pool may be registered, 0 if it cannot be symmetric, and -1 after an error.
extern "C" SNUG_API int snug_torch_prepare_to_register(uint64_t first, uint64_t second,
                                                       bool symmetric) {
  using namespace snug::torch_cuda;
  int result = -1;
  warn_on_failure([&] {
    result = Allocator::get().pools().prepare_to_register({first, second}, symmetric) ? 1 : 0;
  });
  return result;
}

extern "C" SNUG_API void snug_torch_hide_pages(bool hide) {
  snug::torch_cuda::Allocator::hides_pages = hide;
}
