#include "features/copies/pointers.hpp"

namespace snug {

Place locate(Instance& runtime, Address address) {
  runtime.lifecycle.refuse_if_forked();
  if (LockedHeap* heap = runtime.book.owner_of(address)) {
    const HeapLock lock(*heap);
    const Block* block = lock->live.table.find_around(address);
    if (block == nullptr || address - block->address >= block->requested) {
      fail(Cause::invalid_pointer, "{} is in no live buffer: it was freed, or is out of bounds",
           to_pointer(address));
    }
    return {heap->kind(), heap->index(), {block->address, block->requested}, block->size, heap};
  }
  if (const auto entry = runtime.registrations.around(address)) {
    return {.kind = Kind::pinned, .device = entry->index, .bounds = *entry, .registered = true};
  }
  const std::optional<Origin> origin = runtime.backend->origin_of(address);
  return origin ? Place{origin->kind, origin->device, origin->bounds} : Place{};
}

Place locate_whole(Instance& runtime, Span span, const char* role) {
  if (span.address == 0) fail(Cause::invalid_argument, "the {} is null", role);
  if (span.size > max_bytes || span.end() < span.address) {
    fail(Cause::invalid_argument, "the {} is out of bounds: no memory has {} bytes from {}", role,
         span.size, to_pointer(span.address));
  }
  const Place place = locate(runtime, span.address);
  if (place.bounds.size > 0 && !place.bounds.contains(span)) {
    fail(Cause::invalid_argument,
         "the {} is out of bounds: {} bytes at offset {} do not fit the {} bytes at {}", role,
         span.size, span.address - place.bounds.address, place.bounds.size,
         to_pointer(place.bounds.address));
  }
  return place;
}

Address device_address(Device& device, const Place& place, Address address) {
  if (!place.kind) return 0;
  return is_pinned(*place.kind) ? device.device_address(address) : address;
}

// Any device that is in use can answer, and starting another would take its memory.
Address device_address(Backend& backend, const Place& place, Address address) {
  if (place.kind && !is_pinned(*place.kind)) return address;
  for (int step = 0; step < backend.device_count(); ++step) {
    const int index = (std::max(place.device, 0) + step) % backend.device_count();
    if (backend.in_use(index)) return device_address(backend.device(index), place, address);
  }
  return 0;
}

void register_host(Instance& runtime, Span span, int device, bool read_only) {
  Device& target = runtime.heaps.at(device).device();
  if (span.size == 0) return;
  const Place place = locate_whole(runtime, span, "memory to register");
  if (place.kind) {
    fail(Cause::invalid_argument, "cannot register {}: it is {} memory already",
         to_pointer(span.address), place.registered ? "registered" : name_of(*place.kind));
  }
  runtime.registrations.add({span, &target, device}, read_only);
}

bool enable_peer_access(Runtime& runtime, int index, int peer) {
  Device& accessor = runtime.heaps.at(index).device();
  if (index == peer) return true;
  const HeapLock heap(runtime.heaps.at(peer));
  if (heap.memory().enabled_peers.contains(index)) return true;
  if (!accessor.can_access(peer)) return false;
  try {
    accessor.enable_access(peer);
  } catch (const Failure& failure) {
    // A device can have only so many peers.
    if (failure.cause() == Cause::unsupported) return false;
    throw;
  }
  heap.memory().add_peer(index);
  heap.memory().enabled_peers.insert(index);
  return true;
}

bool grant_peer_access(Runtime& runtime, int index, int peer) {
  Device& accessor = runtime.heaps.at(index).device();
  if (index == peer) return true;
  const HeapLock heap(runtime.heaps.at(peer));
  if (!accessor.can_access(peer)) return false;
  heap.memory().add_peer(index);
  return true;
}

}  // namespace snug
