// The C API: where memory is, and who can reach it.
#include "api/arguments.hpp"
#include "features/copies/pointers.hpp"

using namespace snug;

snug_status snug_get_pointer_info(snug_allocator* allocator, const void* pointer,
                                  snug_pointer_info* info) {
  return status_of([&] {
    Instance& runtime = runtime_of(allocator);
    const Place place = locate(runtime, to_address(pointer));
    snug_pointer_info found{.kind = SNUG_KIND_HOST, .device = place.device};
    if (place.kind) {
      found.kind = public_kind(*place.kind);
      found.device_pointer =
          to_pointer(device_address(*runtime.backend, place, to_address(pointer)));
    }
    // What a driver tells of foreign memory may be a whole pool's bounds.
    if (place.heap != nullptr || place.registered) {
      found.base = to_pointer(place.bounds.address);
      found.size = place.bounds.size;
      found.capacity = std::max(place.capacity, found.size);
    }
    found.owned = place.heap != nullptr ? 1 : 0;
    found.flags = place.kind == Kind::write_combined ? SNUG_WRITE_COMBINED : 0;
    sized_pointer_info.write(required(info, "info"), found);
  });
}

snug_status snug_register_host(snug_allocator* allocator, void* pointer, size_t size, int device,
                               unsigned flags) {
  return status_of([&] {
    check_flags(flags, SNUG_READ_ONLY, "registering");
    register_host(runtime_of(allocator), {to_address(pointer), size}, device, flags != 0);
  });
}

snug_status snug_unregister_host(snug_allocator* allocator, void* pointer) {
  return status_of([&] {
    if (pointer == nullptr || !runtime_of(allocator).lifecycle.may_call_driver()) return;
    runtime_of(allocator).registrations.remove(to_address(pointer));
  });
}

snug_status snug_can_access_peer(snug_allocator* allocator, int device, int peer, int* can) {
  return status_of([&] {
    Instance& runtime = runtime_of(allocator);
    runtime.heaps.check_device(peer);
    Device& accessor = runtime.heaps.at(device).device();
    required(can, "can") = device == peer || accessor.can_access(peer) ? 1 : 0;
  });
}

snug_status snug_grant_peer_access(snug_allocator* allocator, int device, int peer) {
  return status_of([&] {
    if (grant_peer_access(runtime_of(allocator), device, peer)) return;
    fail(Cause::unsupported, "device {} cannot access the memory of device {}", device, peer);
  });
}

snug_status snug_enable_peer_access(snug_allocator* allocator, int device, int peer) {
  return status_of([&] {
    if (enable_peer_access(runtime_of(allocator), device, peer)) return;
    fail(Cause::unsupported,
         "device {} cannot access the memory of device {}; copies between them go "
         "through the host",
         device, peer);
  });
}
