#pragma once

#include <algorithm>
#include <bit>

#include "backend/aligned_ranges.hpp"
#include "backend/hip/runtime.hpp"
#include "backend/host/pinned_memory.hpp"

namespace snug::hip {

class HipMemory final : public Memory {
 public:
  explicit HipMemory(int device) : device_(device) {
    properties_.type = hipMemAllocationTypePinned;
    properties_.location.type = hipMemLocationTypeDevice;
    properties_.location.id = device;
    const std::size_t granularity = find_granularity();
    if (granularity == 0) {
      traits_.caveat = "HIP offers no virtual memory management on this device";
      return;
    }
    // No aliases: AMD warns that two views of a page are not coherent on RDNA.
    traits_.granularity = std::max(granularity, 2 * mib);
    traits_.range_size = 4 * std::bit_ceil(info().total);
    traits_.caveat =
        "ROCm's virtual memory has open bugs, and paged has not run on AMD hardware; "
        "strategy:paged tries it";
  }

  [[nodiscard]] MemoryTraits traits() const override { return traits_; }

  MemoryInfo info() override {
    const DeviceScope scope(device_);
    MemoryInfo info;
    SNUG_HIP(hipMemGetInfo, &info.free, &info.total);
    return info;
  }

  Address allocate(std::size_t size) override {
    const DeviceScope scope(device_);
    void* pointer = nullptr;
    SNUG_HIP(hipMalloc, &pointer, size);
    return to_address(pointer);
  }

  void release(Address address, std::size_t /*size*/) override {
    const DeviceScope scope(device_);
    SNUG_HIP(hipFree, to_pointer(address));
  }

  Address reserve(std::size_t size) override {
    const DeviceScope scope(device_);
    return ranges_.reserve(size, traits_.granularity, [](std::size_t whole) {
      void* pointer = nullptr;
      SNUG_HIP(hipMemAddressReserve, &pointer, whole, 0, nullptr, 0);
      return to_address(pointer);
    });
  }

  void unreserve(Address address, std::size_t /*size*/) override {
    const DeviceScope scope(device_);
    ranges_.unreserve(address, [](Span whole) {
      SNUG_HIP(hipMemAddressFree, to_pointer(whole.address), whole.size);
    });
  }

  PageHandle create_page(std::size_t size) override {
    const DeviceScope scope(device_);
    hipMemGenericAllocationHandle_t page = nullptr;
    SNUG_HIP(hipMemCreate, &page, size, &properties_, 0);
    return PageHandle{to_address(page)};
  }

  void release_page(PageHandle page, std::size_t /*size*/) override {
    const DeviceScope scope(device_);
    SNUG_HIP(hipMemRelease, native(page));
  }

  void map(Address address, std::size_t size, PageHandle page) override {
    const DeviceScope scope(device_);
    SNUG_HIP(hipMemMap, to_pointer(address), size, 0, native(page), 0);
  }

  void set_access(Address address, std::size_t size) override { grant(address, size, device_); }

  void grant(Address address, std::size_t size, int peer) override {
    const DeviceScope scope(device_);
    hipMemAccessDesc access{};
    access.location.type = hipMemLocationTypeDevice;
    access.location.id = peer;
    access.flags = hipMemAccessFlagsProtReadWrite;
    SNUG_HIP(hipMemSetAccess, to_pointer(address), size, &access, 1);
  }

  void unmap(Address address, std::size_t size) override {
    const DeviceScope scope(device_);
    SNUG_HIP(hipMemUnmap, to_pointer(address), size);
  }

 private:
  static hipMemGenericAllocationHandle_t native(PageHandle page) {
    return static_cast<hipMemGenericAllocationHandle_t>(to_pointer(static_cast<Address>(page)));
  }

  // ROCm 5.2 has the calls, but no attribute that says whether they work.
  [[nodiscard]] std::size_t find_granularity() const {
    const DeviceScope scope(device_);
#if HIP_VERSION_MAJOR >= 6
    int supported = 0;
    SNUG_HIP(hipDeviceGetAttribute, &supported, hipDeviceAttributeVirtualMemoryManagementSupported,
             device_);
    if (supported == 0) return 0;
#endif
    std::size_t granularity = 0;
    const hipError_t result = hipMemGetAllocationGranularity(&granularity, &properties_,
                                                             hipMemAllocationGranularityMinimum);
    return answers(result, hipErrorNotSupported, "hipMemGetAllocationGranularity") ? 0
                                                                                   : granularity;
  }

  int device_;
  hipMemAllocationProp properties_{};
  MemoryTraits traits_;
  AlignedRanges ranges_;
};

class ManagedMemory final : public Memory {
 public:
  ManagedMemory(Memory& device_memory, int device)
      : device_memory_(device_memory), device_(device) {}

  [[nodiscard]] MemoryTraits traits() const override { return managed_traits; }
  MemoryInfo info() override { return device_memory_.info(); }

  Address allocate(std::size_t size) override {
    const DeviceScope scope(device_);
    void* pointer = nullptr;
    SNUG_HIP(hipMallocManaged, &pointer, size, hipMemAttachGlobal);
    return to_address(pointer);
  }
  void release(Address address, std::size_t size) override {
    device_memory_.release(address, size);
  }

 private:
  Memory& device_memory_;
  int device_;
};

// From HIP's own call. Memory that is merely registered has another address in kernels on many
// systems, which would be a trap.
class PinnedMemory final : public host::LockedMemory {
 public:
  PinnedMemory(int device, unsigned flags) : device_(device), flags_(flags) {}

 private:
  Address lock(std::size_t size) override {
    const DeviceScope scope(device_);
    void* pointer = nullptr;
    SNUG_HIP(hipHostMalloc, &pointer, size, hipHostMallocPortable | hipHostMallocMapped | flags_);
    return to_address(pointer);
  }

  void unlock(Span span) override {
    const DeviceScope scope(device_);
    SNUG_HIP(hipHostFree, to_pointer(span.address));
  }

  int device_;
  unsigned flags_;
};

}  // namespace snug::hip
