// The C API: giving memory back.
#include <cmath>

#include "api/arguments.hpp"
#include "base/text.hpp"

using namespace snug;

snug_status snug_trim(snug_allocator* allocator, int device, size_t keep_bytes) {
  return status_of([&] {
    LockedHeap& heap = heap_of(allocator, device);
    trim(heap, keep_bytes);
    if (heap.kind() != Kind::device) return;
    Instance& runtime = runtime_of(allocator);
    runtime.exporter.recall();
    runtime.importer.trim();
    if (keep_bytes == 0) runtime.sleeping.release_copies();
  });
}

snug_status snug_set_hard_limit(snug_allocator* allocator, int device, size_t bytes,
                                size_t* old_bytes) {
  return status_of(
      [&] { give_if_wanted(old_bytes, set_hard_limit(heap_of(allocator, device), bytes)); });
}

snug_status snug_set_memory_limit(snug_allocator* allocator, int device, size_t bytes,
                                  size_t* old_bytes) {
  return status_of(
      [&] { give_if_wanted(old_bytes, set_memory_limit(heap_of(allocator, device), bytes)); });
}

snug_status snug_set_cache_limit(snug_allocator* allocator, int device, size_t bytes,
                                 size_t* old_bytes) {
  return status_of(
      [&] { give_if_wanted(old_bytes, set_cache_limit(heap_of(allocator, device), bytes)); });
}

snug_status snug_set_release_threshold(snug_allocator* allocator, int device, size_t bytes,
                                       size_t* old_bytes) {
  return status_of(
      [&] { give_if_wanted(old_bytes, set_release_threshold(heap_of(allocator, device), bytes)); });
}

snug_status snug_set_wired_limit(snug_allocator* allocator, int device, size_t bytes,
                                 size_t* old_bytes) {
  return status_of([&] {
    give_if_wanted(old_bytes, HeapLock(heap_of(allocator, device)).memory().set_wired_limit(bytes));
  });
}

snug_status snug_set_idle_reclaim(snug_allocator* allocator, double seconds, double* old_seconds) {
  return status_of([&] {
    using Seconds = std::chrono::duration<double>;
    if (std::isnan(seconds) || seconds < 0 || Seconds(seconds) > max_duration) {
      fail(Cause::invalid_argument, "{} seconds is not a time of up to ten years", seconds);
    }
    const auto period = std::chrono::ceil<std::chrono::milliseconds>(Seconds(seconds));
    give_if_wanted(old_seconds, Seconds(runtime_of(allocator).set_idle_reclaim(period)).count());
  });
}

snug_status snug_add_pressure_hook(snug_allocator* allocator, snug_pressure_hook hook,
                                   void* context, uint64_t* id) {
  return status_of([&] {
    required(hook, "hook");
    const auto call = [hook, context](int device, std::size_t size) {
      hook(context, device, size);
    };
    give_if_wanted(id, runtime_of(allocator).hooks().add(call));
  });
}

snug_status snug_remove_pressure_hook(snug_allocator* allocator, uint64_t id) {
  return status_of([&] { runtime_of(allocator).hooks().remove(id); });
}
