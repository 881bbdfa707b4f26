#pragma once

#include "support/hooked_launch.hpp"
#include "support/rig.hpp"

namespace snug {

// An allocator that stands for one of several processes on a simulated machine.
struct Tenant {
  Tenant(std::shared_ptr<sim::SimBackend> shared, Settings settings, int index = 0)
      : machine(std::move(shared)),
        runtime(machine, std::move(settings)),
        heap(runtime.heaps.at(index)),
        device(machine->device(index)) {}
  ~Tenant() { verify(*HeapLock(heap)); }
  Tenant(const Tenant&) = delete;
  Tenant& operator=(const Tenant&) = delete;

  // Its contents follow from its address.
  Span filled(std::size_t size, PoolId pool = no_pool) {
    const Span buffer{to_address(heap.allocate(size, nullptr, 1, false, {pool})), size};
    device.claim(nullptr, buffer.address, size);
    for (Address at = buffer.address; at < buffer.end(); at += mib)
      machine->byte_at(at) = mark_at(at);
    return buffer;
  }
  [[nodiscard]] bool is_whole(Span buffer) const {
    for (Address at = buffer.address; at < buffer.end(); at += mib) {
      if (machine->byte_at(at) != mark_at(at)) return false;
    }
    return true;
  }
  static std::byte mark_at(Address address) {
    return static_cast<std::byte>(1 + (address / mib % 251));
  }
  void drop(Span buffer) { heap.free(to_pointer(buffer.address), nullptr); }
  // Leaves this much as cache, with a kernel still queued on it.
  void peak_at(std::size_t size, PoolId pool = no_pool) {
    const Span buffer = filled(size, pool);
    device.launch(nullptr, buffer.address, size);
    drop(buffer);
  }

  void run(Span buffer) {
    const HookedLaunch hooked(runtime.spilling, {.words = {&buffer.address, 1}});
    if (buffer.size > 0) device.launch(nullptr, buffer.address, buffer.size);
  }

  [[nodiscard]] std::size_t held() const { return heap.stats().held.all.current(); }
  [[nodiscard]] std::size_t spilled() const { return heap.stats().spilled.current(); }

  std::shared_ptr<sim::SimBackend> machine;
  Instance runtime;
  LockedHeap& heap;
  sim::SimDevice& device;
};

// The machine. At the end it checks that no rule of the driver was broken, and nothing is left.
struct Street {
  static constexpr std::size_t card = 1000 * mib;

  ~Street() {
    EXPECT_EQ(machine->violations(), std::vector<std::string>());
    EXPECT_EQ(machine->device(0).memory().outstanding(), sim::Outstanding());
    EXPECT_EQ(neighbours::sockets_for(machine->identity(0)), std::vector<std::string>());
  }

  [[nodiscard]] Tenant tenant(Settings settings = {}, int index = 0) const {
    settings.neighbours = true;
    return {machine, settings, index};
  }

  std::shared_ptr<sim::SimBackend> machine =
      std::make_shared<sim::SimBackend>(sim::Options{.devices = 2, .capacity = card});
};

}  // namespace snug
