// The process's default allocator, with its errors and figures in PyTorch's terms.
#pragma once

#include <c10/core/Allocator.h>
#include <c10/util/Exception.h>

#include <cstdio>
#include <string_view>
#include <vector>

#include "pytorch.hpp"
#include "snugalloc/snugalloc.h"

namespace snug::torch_cuda {

inline void check(snug_status status) {
  TORCH_CHECK_WITH(OutOfMemoryError, status != SNUG_ERROR_OUT_OF_MEMORY, platform,
                   " out of memory. snugalloc: ", snug_last_error());
  TORCH_CHECK(status == SNUG_OK, "snugalloc: ", snug_last_error());
}

inline snug_allocator* device_heap() {
  static snug_allocator* const heap = [] {
    snug_allocator* shared = nullptr;
    const char* backend = nullptr;
    check(snug_default_allocator(&shared));
    check(snug_backend(shared, &backend));
    TORCH_CHECK(backend == backend_name, "snugalloc: PyTorch needs the ", backend_name,
                " backend, but this process has ", backend,
                "; take 'backend' out of SNUGALLOC_CONF, or see what 'snugalloc info' says of it");
    return shared;
  }();
  return heap;
}

// Asking about any other device would start it, which takes its memory.
inline std::vector<c10::DeviceIndex> started_devices() {
  std::vector<c10::DeviceIndex> started;
  for (c10::DeviceIndex device = 0; device < c10::cuda::device_count(); ++device) {
    if (c10::cuda::hasPrimaryContext(device)) started.push_back(device);
  }
  return started;
}

inline snug_stats stats_of(snug_allocator* heap, c10::DeviceIndex device) {
  snug_stats stats{.struct_size = sizeof(snug_stats)};
  if (c10::cuda::hasPrimaryContext(device)) check(snug_get_stats(heap, device, &stats));
  return stats;
}

// PyTorch takes reserved memory to cover all that is allocated, so it includes what has spilled.
// The peak of the sum is not counted, and the sum of the peaks bounds it from above.
inline snug_counter reserved_of(const snug_counter& held, const snug_counter& spilled) {
  return {held.current + spilled.current, held.peak + spilled.peak, held.added + spilled.added,
          held.removed + spilled.removed};
}

inline size_t reserved_now(const snug_stats& stats) {
  return reserved_of(stats.all.held, stats.spilled).current;
}

inline c10::CachingAllocator::Stat stat_of(const snug_counter& counter) {
  return {static_cast<int64_t>(counter.current), static_cast<int64_t>(counter.peak),
          static_cast<int64_t>(counter.added), static_cast<int64_t>(counter.removed)};
}

// `owned` is zero unless the pointer lies in a live buffer of ours.
inline snug_pointer_info buffer_around(const void* pointer) {
  snug_pointer_info info{.struct_size = sizeof(snug_pointer_info)};
  const snug_status status = snug_get_pointer_info(device_heap(), pointer, &info);
  // In a forked child nothing can be asked, and nothing is ours.
  if (status != SNUG_ERROR_INVALID_POINTER && status != SNUG_ERROR_UNSUPPORTED) check(status);
  return info;
}

// For what PyTorch calls from destructors.
template <typename Step>
void warn_on_failure(const Step& step) noexcept {
  try {
    step();
  } catch (const c10::Error& error) {
    std::fprintf(stderr, "%s\n", error.what_without_backtrace());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "snugalloc: %s\n", error.what());
  }
}

inline bool thread_is_in_a_pool() {
  snug_pool pool = 0;
  check(snug_get_thread_pool(device_heap(), &pool));
  return pool != 0;
}

// Takes the thread out of its tagged pool, if it is in one, for a while.
class Untagged {
 public:
  Untagged() {
    if (left_) check(snug_use_pool(device_heap(), SNUG_NO_POOL, &choice_));
  }
  ~Untagged() {
    if (left_) warn_on_failure([&] { check(snug_use_pool(device_heap(), choice_, nullptr)); });
  }
  Untagged(const Untagged&) = delete;
  Untagged& operator=(const Untagged&) = delete;

 private:
  bool left_ = thread_is_in_a_pool();
  snug_pool choice_ = 0;
};

}  // namespace snug::torch_cuda
