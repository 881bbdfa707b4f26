#pragma once

#include "support/hooked_launch.hpp"
#include "support/rig.hpp"

namespace snug {

// An allocator that may spill, and a program that launches as the driver hooks do.
struct SpillingRig : Rig {
  static constexpr std::size_t card = 256 * mib;

  explicit SpillingRig(const sim::Options& options = {.capacity = card},
                       const Settings& settings = {.spill = 4 * gib})
      : Rig(options, settings) {}

  // Its contents follow from its address.
  Span filled(std::size_t size, PoolId pool = no_pool) {
    void* pointer = allocator.allocate(size, nullptr, 1, false, {pool});
    stamp(pointer, size, seed_of(to_address(pointer)));
    return {to_address(pointer), size};
  }
  bool is_whole(Span buffer) {
    return stamped(to_pointer(buffer.address), buffer.size, seed_of(buffer.address));
  }
  static std::uint8_t seed_of(Address address) { return static_cast<std::uint8_t>(address % 251); }
  void drop(Span buffer) { free(to_pointer(buffer.address)); }

  void run(std::initializer_list<Span> buffers, StreamHandle stream = nullptr,
           Launch::Kind kind = Launch::Kind::kernel) {
    std::vector<Address> words;
    for (const Span& buffer : buffers) words.push_back(buffer.address);
    const HookedLaunch hooked(runtime->spilling, {.kind = kind, .words = words});
    for (const Span& buffer : buffers) device.launch(stream, buffer.address, buffer.size);
  }
  // From now on, launches move pages.
  void watch() { run({}); }
  void make_resident(Span buffer) { runtime->spilling.make_resident(0, {&buffer.address, 1}); }

  std::size_t on_host(Span buffer) { return device.host_bytes(buffer.address, buffer.size); }
  std::size_t spilled() { return allocator.stats().spilled.current(); }
  Counts counts() { return allocator.stats().counts; }
};

}  // namespace snug
