#pragma once

#include "backend/host/system.hpp"
#include "base/error.hpp"

namespace snug::host {

// Host memory that a GPU's driver has locked.
class LockedMemory : public Memory {
 public:
  [[nodiscard]] MemoryTraits traits() const final { return pinned_traits; }
  MemoryInfo info() final { return unclaimed(); }

  Address allocate(std::size_t size) final {
    claim(size);
    Address address = 0;
    undo_on_failure([&] { address = lock(size); }, [&] { unclaim(size); });
    return address;
  }

  void release(Address address, std::size_t size) final {
    unlock({address, size});
    unclaim(size);
  }

  void abandon(Address /*address*/, std::size_t size) override { unclaim(size); }

 private:
  virtual Address lock(std::size_t size) = 0;
  virtual void unlock(Span span) = 0;
};

// Maps huge pages and registers them, which is several times faster than the drivers' own call.
class PinnedMemory final : public LockedMemory {
 public:
  explicit PinnedMemory(Device& device) : device_(device) {}

  void abandon(Address address, std::size_t size) override {
    host::unreserve({address, size});
    LockedMemory::abandon(address, size);
  }

 private:
  Address lock(std::size_t size) override {
    const Span span{host::map(size), size};
    undo_on_failure(
        [&] {
          // As with the driver's own. A fork would otherwise copy it all, or on old kernels move it
          // from under the device.
          share_with_children(span);
          populate(span);
          device_.register_host(span, /*read_only=*/false);
        },
        [&] { host::unreserve(span); });
    return span.address;
  }

  void unlock(Span span) override {
    device_.unregister_host(span);
    // The caller would try again after a failure, and unregistering twice cannot work.
    report_on_failure([&] { host::unreserve(span); });
  }

  Device& device_;
};

}  // namespace snug::host
