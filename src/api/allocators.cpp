// The C API: making allocators, and asking about them.

#include "api/arguments.hpp"

using namespace snug;

const char* snug_version() {
  return SNUG_VERSION;
}

snug_status snug_default_allocator(snug_allocator** allocator) {
  return status_of([&] {
    snug_allocator*& shared = result(allocator, "allocator");
    shared = &default_allocator().handle();
  });
}

snug_status snug_configure(const char* settings) {
  return status_of([&] { configure_default_allocator(&required(settings, "settings")); });
}

snug_status snug_create(const char* settings, snug_allocator** allocator) {
  return status_of([&] {
    snug_allocator*& created = result(allocator, "allocator");
    created = &(new Handles(parse_settings(settings != nullptr ? settings : "")))->handle();
  });
}

snug_status snug_destroy(snug_allocator* allocator) {
  return status_of([&] {
    if (allocator == nullptr) return;
    Handles* all = allocator->all;
    if (is_default_allocator(*all)) {
      fail(Cause::invalid_argument, "the default allocator is shared, and cannot be destroyed");
    }
    if (allocator != &all->handle()) {
      fail(Cause::invalid_argument, "a handle for {} memory goes with its allocator; destroy that",
           name_of(allocator->kind));
    }
    if (all->runtime.lifecycle.may_call_driver()) std::unique_ptr<Handles>(all)->runtime.close();
  });
}

snug_status snug_allocator_of_kind(snug_allocator* allocator, snug_kind kind, unsigned flags,
                                   snug_allocator** handle) {
  return status_of([&] {
    snug_allocator*& found = result(handle, "handle");
    Kind chosen = Kind::device;
    if (kind == SNUG_KIND_MANAGED) {
      chosen = Kind::managed;
    } else if (kind == SNUG_KIND_PINNED) {
      chosen = (flags & SNUG_WRITE_COMBINED) != 0 ? Kind::write_combined : Kind::pinned;
    } else if (kind != SNUG_KIND_DEVICE) {
      fail(Cause::invalid_argument,
           "cannot allocate kind {}; for ordinary host memory, create an allocator with "
           "backend:host",
           static_cast<int>(kind));
    }
    check_flags(flags, SNUG_STREAM_ORDERED | (is_pinned(chosen) ? SNUG_WRITE_COMBINED : 0),
                "this kind of memory");
    const bool for_host = chosen != Kind::device && (flags & SNUG_STREAM_ORDERED) == 0;
    found = &required(allocator, "allocator").all->handle(chosen, for_host);
  });
}

snug_status snug_backend(snug_allocator* allocator, const char** name) {
  return status_of([&] { required(name, "name") = runtime_of(allocator).backend->name(); });
}

snug_status snug_device_count(snug_allocator* allocator, int* count) {
  return status_of(
      [&] { required(count, "count") = runtime_of(allocator).backend->device_count(); });
}

snug_status snug_device_memory(snug_allocator* allocator, int device, size_t* free_bytes,
                               size_t* total_bytes) {
  return status_of([&] {
    const MemoryInfo info = heap_of(allocator, device).memory().info();
    give_if_wanted(free_bytes, info.free);
    give_if_wanted(total_bytes, info.total);
  });
}

snug_status snug_get_heap_info(snug_allocator* allocator, int device, snug_heap_info* info) {
  return status_of([&] {
    const HeapLock heap(heap_of(allocator, device));
    const StrategyChoice& strategy = heap.owner.strategy();
    const bool touchable = allocator->for_host || !runtime_of(allocator).backend->has_driver();
    sized_heap_info.write(required(info, "info"),
                          {.strategy = name_of(strategy.name),
                           .strategy_reason = strategy.reason,
                           .hard_limit = heap->limits.hard,
                           .memory_limit = heap->limits.soft,
                           .cache_limit = heap.cache_limits().cache,
                           .release_threshold = heap.cache_limits().threshold,
                           .wired_limit = heap.memory().wired_limit(),
                           .wired_bytes = heap.memory().wired(),
                           .kind = public_kind(allocator->kind),
                           .host_accessible = touchable ? 1 : 0});
  });
}
