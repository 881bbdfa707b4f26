// The C API: watching a heap.
#include "api/arguments.hpp"
#include "heap/walks.hpp"

using namespace snug;

namespace {

static_assert(SNUG_EVENT_SEGMENT_REMOVED == static_cast<int>(Change::segment_removed));

Observer translating(const HeapLock& heap, snug_observer observer, void* context) {
  return [=, &streams = heap->order.streams, device = heap.owner.index()](const HeapEvent& event) {
    if (event.change > Change::segment_removed) return;
    const Block* block = event.block;
    const auto stream = block != nullptr ? streams.attached_handle(block->stream) : std::nullopt;
    const snug_event shown{.struct_size = sizeof(snug_event),
                           .address = to_pointer(event.span.address),
                           .size = event.span.size,
                           .requested = block != nullptr ? block->requested : 0,
                           .stream = stream.value_or(any_stream()),
                           .pool = event.pool,
                           .type = static_cast<int32_t>(event.change),
                           .device = device,
                           .small = event.zone == Zone::small ? 1 : 0};
    observer(context, &shown);
  };
}

Observers::Key key_of(snug_observer observer, void* context) {
  return {reinterpret_cast<Address>(observer), to_address(context)};
}

snug_status list_with(void (SleepingPools::*step)(std::string_view, const SleepingPools::Lister&),
                      snug_allocator* allocator, const char* tag, snug_observer observer,
                      void* context) {
  return status_of([&] {
    required(observer, "observer");
    Instance& runtime = runtime_of(allocator);
    runtime.catch_up();
    (runtime.sleeping.*step)(&required(tag, "tag"), [&](const HeapLock& heap) {
      return translating(heap, observer, context);
    });
  });
}

}  // namespace

snug_status snug_add_observer(snug_allocator* allocator, int device, snug_observer observer,
                              void* context) {
  return status_of([&] {
    const HeapLock heap(heap_of(allocator, device));
    required(observer, "observer");
    heap->observers.add(key_of(observer, context), translating(heap, observer, context));
  });
}

snug_status snug_remove_observer(snug_allocator* allocator, int device, snug_observer observer,
                                 void* context) {
  return status_of([&] {
    const HeapLock heap(heap_of(allocator, device));
    if (observer != nullptr && heap->observers.remove(key_of(observer, context))) return;
    fail(Cause::invalid_argument, "this observer was not added to device {}", device);
  });
}

snug_status snug_describe(snug_allocator* allocator, int device, snug_observer observer,
                          void* context) {
  return status_of([&] {
    const HeapLock heap(heap_of(allocator, device));
    required(observer, "observer");
    describe(*heap, translating(heap, observer, context));
  });
}

snug_status snug_describe_tag(snug_allocator* allocator, const char* tag, snug_observer observer,
                              void* context) {
  return list_with(&SleepingPools::describe, allocator, tag, observer, context);
}

snug_status snug_begin_sleep(snug_allocator* allocator, const char* tag, snug_observer observer,
                             void* context) {
  return list_with(&SleepingPools::begin_sleep, allocator, tag, observer, context);
}

snug_status snug_begin_wake(snug_allocator* allocator, const char* tag, snug_observer observer,
                            void* context) {
  return list_with(&SleepingPools::begin_wake, allocator, tag, observer, context);
}
