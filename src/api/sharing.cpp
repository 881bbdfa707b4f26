// The C API: sharing buffers between processes.

#include "api/arguments.hpp"

using namespace snug;

static_assert(sizeof(sharing::Ticket) <= sizeof(snug_ticket));

snug_status snug_export(snug_allocator* allocator, void* pointer, snug_ticket* ticket) {
  return status_of([&] {
    required(ticket, "ticket") = {};
    Instance& runtime = runtime_of(allocator);
    const sharing::Ticket issued = runtime.exporter.ticket_for(runtime.heaps.of(pointer), pointer);
    std::memcpy(ticket, &issued, sizeof(issued));
  });
}

snug_status snug_import(snug_allocator* allocator, const snug_ticket* ticket, int device,
                        void** pointer, size_t* size) {
  return status_of([&] {
    void*& buffer = result(pointer, "pointer");
    sharing::Ticket given;
    std::memcpy(static_cast<void*>(&given), &required(ticket, "ticket"), sizeof(given));
    const Span opened = runtime_of(allocator).importer.open(given, device);
    buffer = to_pointer(opened.address);
    give_if_wanted(size, opened.size);
  });
}

snug_status snug_close_import(snug_allocator* allocator, void* pointer) {
  return status_of([&] {
    if (pointer == nullptr || !runtime_of(allocator).lifecycle.may_call_driver()) return;
    Instance& runtime = runtime_of(allocator);
    runtime.now_or_later([=, &runtime] { runtime.importer.close_buffer(to_address(pointer)); });
  });
}
