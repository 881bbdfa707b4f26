// The C API: spilling.

#include "api/arguments.hpp"

using namespace snug;

snug_status snug_make_resident(snug_allocator* allocator, int device, const void* const* pointers,
                               size_t count) {
  return status_of([&] {
    if (count > 0) required(pointers, "pointers");
    std::vector<Address> addresses;
    std::ranges::transform(std::span(pointers, count), std::back_inserter(addresses), to_address);
    std::erase(addresses, 0);
    runtime_of(allocator).spilling.make_resident(device, addresses);
  });
}
