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
  caching::allocator = &ours;
  c10::SetAllocator(c10::kCUDA, &ours, above_pytorch);
  at::setHostAllocator(c10::kCUDA, new PinnedAllocator(ours.pools()), above_pytorch);
  return nullptr;
}

extern "C" SNUG_API int snug_torch_pool_is_paged(uint64_t first, uint64_t second) {
  using namespace snug::torch_cuda;
  bool paged = true;
  warn_on_failure([&] { paged = Allocator::get().pools().is_paged({first, second}); });
  return paged ? 1 : 0;
}
