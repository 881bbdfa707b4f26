// What a pointer is, and sending it to another process. The driver knows only the pages under a
// buffer, and has no handles of the old kind for those.
#include "hooks/calls/calls.hpp"
#include "hooks/cuda_vendor.hpp"
#include "hooks/libraries.hpp"
#include "hooks/spilling/launches.hpp"

namespace snug::hooks {
namespace {

// NOLINTNEXTLINE(performance-enum-size)
enum PointerAttribute : int {
  its_context = 1,
  its_type = cuda::pointer_memory_type,
  device_pointer = 3,
  host_pointer = 4,
  peer_tokens = 5,
  synchronous_copies = 6,
  its_id = 7,
  its_device = cuda::pointer_device,
  can_be_sent = 10,
  range_start = cuda::pointer_range_start,
  range_size = cuda::pointer_range_size,
  its_pool = 17
};

struct Described {
  enum class Source : std::uint8_t { framework, plain, default_pool, other_process };

  Span span;
  Source source = Source::other_process;
  LockedHeap* heap = nullptr;
};
using Source = Described::Source;

std::optional<Described> buffer_around(DriverView& view, Instance& allocator, Address address) {
  LockedHeap* locked = allocator.book.owner_of(address);
  if (locked == nullptr) {
    const std::optional<Span> import = view.imports.around(address);
    return import ? std::optional(Described{*import}) : std::nullopt;
  }
  if (locked->kind() != Kind::device) return {};
  const HeapLock heap(*locked);
  const Block* block = heap->live.table.find_around(address);
  if (block == nullptr || address - block->address >= block->requested ||
      block->arena->strategy->paged() == nullptr) {
    return {};
  }
  const Source served = block->needs_idle ? Source::plain : Source::default_pool;
  return Described{
      {block->address, block->requested}, block->hooked ? served : Source::framework, locked};
}

// Empty if the driver's own answer stands.
std::optional<Described> describe(DriverView& view, Address address) {
  Instance* allocator = view.usable_allocator();
  if (allocator == nullptr) return {};
  const auto buffer = buffer_around(view, *allocator, address);
  return buffer && !called_by_transport() ? buffer : std::nullopt;
}

// Looking costs time, and CUDA's runtime asks for the context of every pointer.
bool may_differ(const DriverView& view, int attribute) {
  return (attribute == its_context && view.serves_plain) || attribute == can_be_sent ||
         attribute == range_start || attribute == range_size || attribute == its_pool ||
         attribute == its_id;
}

// False if the driver's own answer stands.
bool answer(DriverView& view, const Described& buffer, int attribute, void* value) {
  if (value == nullptr) return false;
  if (attribute == range_start) {
    *static_cast<Address*>(value) = buffer.span.address;
  } else if (attribute == range_size) {
    *static_cast<std::size_t*>(value) = buffer.span.size;
  } else if (attribute == its_context && buffer.source == Source::plain) {
    *static_cast<void**>(value) =
        static_cast<CudaVendor&>(*view.vendor).primary_of(buffer.heap->index());
  } else if (attribute == its_id &&
             (buffer.source == Source::plain || buffer.source == Source::default_pool)) {
    *static_cast<std::uint64_t*>(value) = view.served.id_of(*buffer.heap, buffer.span.address);
  } else if (attribute == its_pool && buffer.source == Source::default_pool) {
    *static_cast<void**>(value) = view.pools.of(buffer.heap->index());
  } else if (attribute == can_be_sent &&
             (buffer.source == Source::plain || buffer.source == Source::framework)) {
    // Programs pass a bool or an int. The driver has cleared whichever it expects.
    *static_cast<bool*>(value) = buffer.heap->memory().traits().can_share;
  } else {
    return false;
  }
  return true;
}

// A buffer is device memory wherever its pages lie. False if the driver's own answer stands.
bool answer_as_device(const LockedHeap& heap, int attribute, void* value, Address address) {
  if (value == nullptr) return false;
  if (attribute == its_type) *static_cast<unsigned*>(value) = cuda::memory_type_device;
  if (attribute == its_device) *static_cast<int*>(value) = heap.index();
  if (attribute == device_pointer) *static_cast<Address*>(value) = address;
  if (attribute == host_pointer) *static_cast<void**>(value) = nullptr;
  return attribute == its_type || attribute == its_device || attribute == device_pointer;
}

// Null unless the address shows a host page.
const LockedHeap* spiller_of(const StillPages& still, Address address) {
  const LockedHeap* heap = still.heap_with(address);
  if (heap == nullptr) return nullptr;
  const std::optional<Origin> origin = heap->backend().origin_of(address);
  return origin && origin->kind != Kind::device ? heap : nullptr;
}

}  // namespace

Result get_address_range(const Call& call, Address* start, std::size_t* size, Address address) {
  const StillPages still;
  const auto buffer = describe(call.view, address);
  if (!buffer && still.heap_with(address) != nullptr && called_by_transport())
    still.expose(address);
  if (!buffer) return call.pass_on(start, size, address);
  answer(call.view, *buffer, range_start, start);
  answer(call.view, *buffer, range_size, size);
  return success;
}

Result get_pointer_attribute(const Call& call, void* value, int attribute, Address address) {
  const StillPages still;
  if (attribute == peer_tokens) still.expose(address);
  if (const LockedHeap* heap = spiller_of(still, address)) {
    if (answer_as_device(*heap, attribute, value, address)) return success;
    if (attribute == host_pointer) return call.refuse(invalid_value);
  }
  const Result result = call.pass_on(value, attribute, address);
  if ((result != success && result != invalid_value) || !may_differ(call.view, attribute))
    return result;
  const auto buffer = describe(call.view, address);
  return buffer && answer(call.view, *buffer, attribute, value) ? success : result;
}

Result get_pointer_attributes(const Call& call, unsigned count, const int* attributes,
                              void** values, Address address) {
  const StillPages still;
  const Result result = call.pass_on(count, attributes, values, address);
  if (const LockedHeap* heap = result == success ? spiller_of(still, address) : nullptr) {
    for (unsigned i = 0; i < count; ++i) answer_as_device(*heap, attributes[i], values[i], address);
  }
  const auto differs = [&](int attribute) { return may_differ(call.view, attribute); };
  if (result != success || std::ranges::none_of(std::span(attributes, count), differs))
    return result;
  if (const auto buffer = describe(call.view, address)) {
    for (unsigned i = 0; i < count; ++i) answer(call.view, *buffer, attributes[i], values[i]);
  }
  return result;
}

// Mapped pages cannot have this one by themselves, but their whole context can.
Result set_pointer_attribute(const Call& call, const void* value, int attribute, Address address) {
  // Libraries set it before they register a buffer with a network card or a disk.
  const StillPages still;
  if (attribute == synchronous_copies) still.expose(address);
  const Result result = call.pass_on(value, attribute, address);
  Instance* allocator = call.view.usable_allocator();
  if (result != not_supported || attribute != synchronous_copies || allocator == nullptr)
    return result;
  const auto buffer = buffer_around(call.view, *allocator, address);
  if (!buffer || buffer->source != Source::plain) return result;
  if (!*static_cast<const bool*>(value)) return success;
  return static_cast<CudaVendor&>(*call.view.vendor).synchronize_copies(buffer->heap->index());
}

// The driver has no such handle for a pool's memory either.
Result get_ipc_handle(const Call& call, IpcHandle* handle, Address address) {
  static_assert(sizeof(sharing::Ticket) <= sizeof(IpcHandle));
  const auto buffer = describe(call.view, address);
  if (!buffer || handle == nullptr ||
      (buffer->source != Source::plain && buffer->source != Source::framework)) {
    return call.pass_on(handle, address);
  }
  const sharing::Ticket ticket =
      call.view.allocator()->exporter.ticket_for(*buffer->heap, to_pointer(buffer->span.address));
  *handle = {};
  std::memcpy(handle, &ticket, sizeof(ticket));
  return success;
}

Result open_ipc_handle(const Call& call, Address* address, IpcHandle handle, unsigned flags) {
  DriverView& view = call.view;
  sharing::Ticket ticket;
  std::memcpy(static_cast<void*>(&ticket), &handle, sizeof(ticket));
  const int device = view.vendor->current().device;
  // The mark's last byte is a version, of which the importer speaks.
  const bool ours =
      std::equal(ticket.mark.begin(), ticket.mark.end() - 1, sharing::ticket_mark.begin());
  Instance* allocator =
      ours && address != nullptr && device != no_device ? view.serving_allocator() : nullptr;
  if (allocator == nullptr) return call.pass_on_with_room(device, address, handle, flags);
  const Span buffer = allocator->importer.open(ticket, device);
  undo_on_failure([&] { view.imports.add(buffer); },
                  [&] { allocator->importer.close_buffer(buffer.address); });
  *address = buffer.address;
  return success;
}

Result close_ipc_handle(const Call& call, Address address) {
  if (!call.view.imports.remove(address)) return call.pass_on(address);
  Instance& allocator = *call.view.allocator();
  if (allocator.lifecycle.may_call_driver()) {
    allocator.now_or_later([&allocator, address] { allocator.importer.close_buffer(address); });
  }
  return success;
}

}  // namespace snug::hooks
