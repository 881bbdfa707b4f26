#pragma once

#include <c10/util/env.h>

#include <atomic>
#include <mutex>
#include <unordered_set>

#include "heap.hpp"
#include "sanitizer.hpp"

namespace snug::torch_cuda {

// PyTorch's switch for the cache. While it is off, each tensor is the driver's own allocation, as
// memory checkers need, and is in no statistics.
class Uncached {
 public:
  void set_caching(bool on) { caching_ = on; }
  [[nodiscard]] bool caching() const { return caching_; }
  [[nodiscard]] bool applies() const { return forced_ || !caching_; }
  static bool has(void* pointer) {
    if (!was_used) return false;
    const std::scoped_lock lock(live().mutex);
    return live().pointers.contains(pointer);
  }

  static void* allocate(size_t size) {
    void* pointer = nullptr;
    C10_CUDA_CHECK(cudaMalloc(&pointer, size));
    was_used = true;
    std::unique_lock lock(live().mutex);
    live().pointers.insert(pointer);
    lock.unlock();
    trace_allocation(pointer);
    return pointer;
  }

  static void free(void* pointer) noexcept {
    warn_on_failure([&] {
      trace_free(pointer);
      std::unique_lock lock(live().mutex);
      live().pointers.erase(pointer);
      lock.unlock();
      C10_CUDA_CHECK(cudaFree(pointer));
    });
  }

 private:
  struct Live {
    std::mutex mutex;
    std::unordered_set<void*> pointers;
  };
  static Live& live() {
    static auto* const all = new Live();
    return *all;
  }

  static inline std::atomic<bool> was_used = false;
  const bool forced_ = c10::utils::check_env("PYTORCH_NO_CUDA_MEMORY_CACHING") == true;
  std::atomic<bool> caching_ = true;
};

}  // namespace snug::torch_cuda
