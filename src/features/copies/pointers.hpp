// What is known about any address, ours or not.
#pragma once

#include "features/instance.hpp"

namespace snug {

struct Place {
  std::optional<Kind> kind;  // Empty for ordinary host memory.
  int device = host_index;
  Span
      bounds;  // Of the buffer or the registration. For foreign memory, as far as the driver tells.
  std::size_t capacity = 0;
  LockedHeap* heap = nullptr;  // Null unless it is a live buffer of ours.
  bool registered = false;
};

// Fails for an address that is a heap's but no live buffer's.
Place locate(Instance& runtime, Address address);

// The same for the start of a span that is not empty, and fails if the span leaves its bounds.
// `role` names it in the error.
Place locate_whole(Instance& runtime, Span span, const char* role);

// Where the kernels of `device` find an address. Zero if they cannot.
Address device_address(Device& device, const Place& place, Address address);
// The same for the place's own device, which it does not start.
Address device_address(Backend& backend, const Place& place, Address address);

void register_host(Instance& runtime, Span span, int device, bool read_only);

// Lets device `index` use all device memory of `peer`, now and later. False if the hardware cannot.
bool enable_peer_access(Runtime& runtime, int index, int peer);
// The same for its pages alone.
bool grant_peer_access(Runtime& runtime, int index, int peer);

}  // namespace snug
