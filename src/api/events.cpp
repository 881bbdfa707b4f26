// The C API: watching a heap.
#include "api/arguments.hpp"

using namespace snug;

namespace {

static_assert(SNUG_EVENT_SEGMENT_REMOVED == static_cast<int>(Change::segment_removed));

Observer translating(snug_observer observer, void* context, int device) {
  required(observer, "observer");
  return [=](const Notice& notice) {
    const snug_event event{.struct_size = sizeof(snug_event),
                           .address = to_pointer(notice.span.address),
                           .size = notice.span.size,
                           .requested = notice.requested,
                           .stream = notice.stream.value_or(any_stream()),
                           .pool = notice.pool,
                           .type = static_cast<int32_t>(notice.change),
                           .device = device,
                           .small = notice.zone == Zone::small ? 1 : 0};
    observer(context, &event);
  };
}

Observers::Key key_of(snug_observer observer, void* context) {
  return {reinterpret_cast<Address>(observer), to_address(context)};
}

}  // namespace

snug_status snug_add_observer(snug_allocator* allocator, int device, snug_observer observer,
                              void* context) {
  return status_of([&] {
    heap_of(allocator, device)
        .add_observer(key_of(observer, context), translating(observer, context, device));
  });
}

snug_status snug_remove_observer(snug_allocator* allocator, int device, snug_observer observer,
                                 void* context) {
  return status_of([&] {
    if (heap_of(allocator, device).remove_observer(key_of(observer, context))) return;
    fail(Cause::invalid_argument, "this observer was not added to device {}", device);
  });
}

snug_status snug_describe(snug_allocator* allocator, int device, snug_observer observer,
                          void* context) {
  return status_of(
      [&] { heap_of(allocator, device).describe(translating(observer, context, device)); });
}
