#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <memory>
#include <sycl/ext/oneapi/virtual_mem/virtual_mem.hpp>
#include <sycl/usm.hpp>

#include "backend/aligned_ranges.hpp"
#include "backend/host/pinned_memory.hpp"
#include "backend/sycl/errors.hpp"

namespace snug::oneapi {

namespace experimental = sycl::ext::oneapi::experimental;

inline constexpr std::size_t usm_alignment = 512;

// Device or shared memory, and for the former the virtual memory extension.
class SyclMemory final : public Memory {
 public:
  SyclMemory(sycl::device device, sycl::context context, sycl::usm::alloc kind)
      : device_(std::move(device)),
        context_(std::move(context)),
        kind_(kind),
        total_(device_.get_info<sycl::info::device::global_mem_size>()) {
    if (kind == sycl::usm::alloc::shared) {
      traits_ = managed_traits;
    } else if (has_virtual_memory(context_)) {
      // No aliases: SYCL does not define them.
      traits_.granularity = std::max(experimental::get_mem_granularity(context_), 2 * mib);
      traits_.range_size = 2 * std::bit_ceil(total_);
    } else {
      traits_.caveat =
          "SYCL offers no virtual memory on this device, or on another of its platform";
    }
  }

  [[nodiscard]] MemoryTraits traits() const override { return traits_; }

  // A device that does not tell is taken to have no other users.
  MemoryInfo info() override {
    if (!device_.has(sycl::aspect::ext_intel_free_memory)) {
      return {minus_or_zero(total_, taken_), total_};
    }
    const std::size_t free = checked("get_info", [&] {
      return device_.get_info<sycl::ext::intel::info::device::free_memory>();
    });
    return {std::min(free, total_), total_};
  }

  Address allocate(std::size_t size) override {
    // The processor's runtime promises any amount.
    const bool hopeless = !traits_.can_oversubscribe && size > minus_or_zero(total_, taken_);
    const void* pointer = hopeless ? nullptr : checked("aligned_alloc", [&] {
      return sycl::aligned_alloc(usm_alignment, size, device_, context_, kind_);
    });
    if (pointer == nullptr) fail(Cause::out_of_memory, "SYCL has no room for {} bytes", size);
    taken_ += size;
    return to_address(pointer);
  }

  void release(Address address, std::size_t size) override {
    checked("free", [&] { sycl::free(to_pointer(address), context_); });
    taken_ -= size;
  }

  Address reserve(std::size_t size) override {
    return ranges_.reserve(size, traits_.granularity, [&](std::size_t whole) {
      return checked("reserve_virtual_mem",
                     [&] { return experimental::reserve_virtual_mem(whole, context_); });
    });
  }

  void unreserve(Address address, std::size_t /*size*/) override {
    ranges_.unreserve(address, [&](Span whole) {
      checked("free_virtual_mem",
              [&] { experimental::free_virtual_mem(whole.address, whole.size, context_); });
    });
  }

  PageHandle create_page(std::size_t size) override {
    const auto* page = checked(
        "physical_mem", [&] { return new experimental::physical_mem(device_, context_, size); });
    taken_ += size;
    return PageHandle{to_address(page)};
  }

  // The object is gone even if its destructor throws, so the caller must not try again.
  void release_page(PageHandle page, std::size_t size) override {
    report_on_failure([&] { delete native(page); });
    taken_ -= size;
  }

  void map(Address address, std::size_t size, PageHandle page) override {
    checked("map", [&] {
      native(page)->map(address, size, experimental::address_access_mode::read_write);
    });
  }

  // Mapping has set access, and for the whole context.
  void set_access(Address /*address*/, std::size_t /*size*/) override {}
  void grant(Address /*address*/, std::size_t /*size*/, int /*peer*/) override {}

  void unmap(Address address, std::size_t size) override {
    checked("unmap", [&] { experimental::unmap(to_pointer(address), size, context_); });
  }

 private:
  // Addresses belong to the context, so each of its devices must have the extension.
  static bool has_virtual_memory(const sycl::context& context) {
    return std::ranges::all_of(context.get_devices(), [](const sycl::device& each) {
      return each.has(sycl::aspect::ext_oneapi_virtual_mem);
    });
  }

  static experimental::physical_mem* native(PageHandle page) {
    return static_cast<experimental::physical_mem*>(to_pointer(static_cast<Address>(page)));
  }

  const sycl::device device_;
  const sycl::context context_;
  const sycl::usm::alloc kind_;
  const std::size_t total_;
  MemoryTraits traits_;
  std::atomic<std::size_t> taken_ = 0;
  AlignedRanges ranges_;
};

class PinnedMemory final : public host::LockedMemory {
 public:
  explicit PinnedMemory(sycl::context context) : context_(std::move(context)) {}

 private:
  Address lock(std::size_t size) override {
    const void* pointer = checked("aligned_alloc_host", [&] {
      return sycl::aligned_alloc_host(usm_alignment, size, context_);
    });
    if (pointer == nullptr) fail(Cause::out_of_memory, "SYCL has no room for {} bytes", size);
    return to_address(pointer);
  }

  void unlock(Span span) override {
    checked("free", [&] { sycl::free(to_pointer(span.address), context_); });
  }

  const sycl::context context_;
};

}  // namespace snug::oneapi
