#pragma once

#include "hooks/default_pools.hpp"
#include "hooks/imports.hpp"
#include "hooks/seen_captures.hpp"
#include "hooks/served_buffers.hpp"
#include "runtime/outside_memory.hpp"

namespace snug::hooks {

// What the hooks know of the program's dealings with one driver.
class DriverView {
 public:
  // Made on first use, and never destroyed. Null where every call must go straight on: in a child
  // forked after that, and with a driver that is too old.
  static DriverView* of(Api api) {
    if (forked) [[unlikely]] {
      return nullptr;
    }
    DriverView* view = views[static_cast<std::size_t>(api)].load(std::memory_order_acquire);
    return view != nullptr ? view : make(api);
  }

  // The default allocator, if it is set up, and is on this driver.
  Instance* allocator() {
    Instance* known = allocator_.load(std::memory_order_acquire);
    return known != nullptr ? known : find_allocator();
  }
  // The same, if this thread may take its locks. One that runs a pool's own function holds one.
  Instance* usable_allocator() {
    Instance* found = allocator();
    return is_usable(found) ? found : nullptr;
  }
  // The same for an allocation. It sets the allocator up, or says once why it cannot.
  Instance* serving_allocator() {
    if (is_bypassed()) return nullptr;
    if (allocator() == nullptr) start_allocator();
    return usable_allocator();
  }

  // Whether a stream-ordered call may go by what the hooks know, and ask the driver nothing.
  [[nodiscard]] bool has_fast_path() const {
    return is_usable(allocator_.load(std::memory_order_acquire)) && !captures.any() &&
           !snug_hooks_table.bypassed;
  }

  // Tells every allocator. From a pool's own function, it leaves that to the background thread.
  void tell(Sighting::What what, int device, int peer = 0);
  // Gives back the cache of a device, or of all. False if there was none.
  bool make_way(int device);
  // The same with so many bytes of other processes' cache, or with what a `size` lacks.
  bool ask_neighbours(int device, std::size_t bytes, std::size_t size);
  // The same with so many live bytes, which go to the host.
  bool spill_for_others(int device, std::size_t bytes);

  // Says on stderr why the heap did not serve an allocation, the first time for each cause.
  void note_refusal(const Failure& failure);

  const std::unique_ptr<Vendor> vendor;
  const bool serves_plain;
  KnownStreams streams{*vendor};
  SeenCaptures captures{vendor->backend()};
  DefaultPools pools{*vendor};
  ServedBuffers served;
  Imports imports;
  // The heaps follow one reset of a device at a time. Taken before any other lock.
  std::array<std::mutex, max_devices> resetting;
  OutsideMemory& outside = OutsideMemory::of(vendor->backend());

 private:
  DriverView(std::unique_ptr<Vendor> opened, bool all)
      : vendor(std::move(opened)), serves_plain(all) {}

  static DriverView* make(Api api);
  static void watch_stream(const AddressBook& book, StreamHandle stream);
  static bool is_usable(const Instance* allocator) {
    return allocator != nullptr && allocator->lifecycle.may_call_driver() &&
           !allocator->is_reentered();
  }
  // The first time that it is, this tells the allocators.
  bool is_bypassed() {
    if (!snug_hooks_table.bypassed) [[likely]] {
      return false;
    }
    if (!bypass_told_.exchange(true)) tell(Sighting::What::bypassed, 0);
    return true;
  }
  Instance* find_allocator();
  void start_allocator();

  static inline std::array<std::atomic<DriverView*>, 2> views{};
  static inline std::atomic<bool> forked = false;
  std::atomic<Instance*> allocator_ = nullptr;
  std::atomic<bool> refused_ = false;
  std::atomic<bool> bypass_told_ = false;
  std::atomic<unsigned> causes_noted_ = 0;
};

}  // namespace snug::hooks
