// The C API: allocating and freeing in stream order.

#include "api/arguments.hpp"
#include "features/streams/record_stream.hpp"

using namespace snug;

snug_status snug_malloc(snug_allocator* allocator, size_t size, int device, snug_stream stream,
                        void** pointer) {
  return status_of([&] {
    void*& buffer = result(pointer, "pointer");
    LockedHeap& heap = heap_of(allocator, device);
    buffer = heap.allocate(size, stream, min_alignment, allocator->for_host);
  });
}

snug_status snug_malloc_with(snug_allocator* allocator, size_t size,
                             const snug_malloc_options* options, void** pointer) {
  return status_of([&] {
    void*& buffer = result(pointer, "pointer");
    const snug_malloc_options chosen = sized_options.read(required(options, "options"));
    if (!std::in_range<int>(chosen.device)) {
      fail(Cause::invalid_device, "there is no device {}", chosen.device);
    }
    LockedHeap& heap = heap_of(allocator, static_cast<int>(chosen.device));
    buffer = heap.allocate(size, chosen.stream, std::max<std::size_t>(chosen.alignment, 1),
                           allocator->for_host, {chosen.pool, to_address(chosen.address)});
  });
}

snug_status snug_free(snug_allocator* allocator, void* pointer, snug_stream stream) {
  return status_of([&] {
    if (pointer == nullptr) return;
    Instance& runtime = runtime_of(allocator);
    runtime.free(pointer, stream, allocator->kind);
  });
}

snug_status snug_free_as_allocated(snug_allocator* allocator, void* pointer) {
  return status_of([&] {
    if (pointer == nullptr) return;
    Instance& runtime = runtime_of(allocator);
    runtime.free_device_synced(pointer, allocator->kind);
  });
}

snug_status snug_free_from_host(snug_allocator* allocator, void* pointer) {
  return status_of([&] {
    if (pointer != nullptr) runtime_of(allocator).free_unused(pointer, allocator->kind);
  });
}

snug_status snug_free_deferred(snug_allocator* allocator, void* pointer, unsigned flags) {
  return status_of([&] {
    check_flags(flags, SNUG_HANDED_OVER, "a deferred free");
    if (pointer != nullptr) runtime_of(allocator).free_deferred(pointer, flags != 0);
  });
}

snug_status snug_record_stream(snug_allocator* allocator, void* pointer, snug_stream stream) {
  return status_of([&] {
    if (pointer != nullptr) record_stream(runtime_of(allocator).heaps.of(pointer), pointer, stream);
  });
}

snug_status snug_record_stream_of(snug_allocator* allocator, void* pointer, int device,
                                  snug_stream stream) {
  return status_of([&] {
    if (pointer != nullptr) record_stream(runtime_of(allocator), pointer, device, stream);
  });
}

snug_status snug_attach_stream(snug_allocator* allocator, int device, snug_stream stream) {
  return status_of([&] { runtime_of(allocator).attachments.attach(device, stream); });
}

snug_status snug_detach_stream(snug_allocator* allocator, int device, snug_stream stream) {
  return status_of([&] { runtime_of(allocator).attachments.detach(device, stream); });
}

snug_status snug_synchronize(snug_allocator* allocator, int device, snug_stream stream) {
  return status_of([&] {
    Streams& streams = runtime_of(allocator).heaps.at(device).device().streams();
    streams.synchronize(identify_real(streams, stream, "wait").handle);
  });
}
