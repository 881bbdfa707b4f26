#include "backend/cuda/cuda_memory.hpp"

#include <glob.h>

#include <bit>

#include "backend/cuda/driver.hpp"

namespace snug::cuda {
namespace {

// Fabric handles need one. Trying them without would show as an error under compute-sanitizer.
bool has_imex_channel() {
  glob_t found{};
  const bool any =
      glob("/dev/nvidia-caps-imex-channels/channel*", GLOB_NOSORT, nullptr, &found) == 0;
  globfree(&found);
  return any;
}

}  // namespace

CudaMemory::CudaMemory(int device, Context context) : context_(context) {
  if (!device_has(device, attribute_virtual_memory)) {
    traits_.caveat = "the driver offers no virtual memory management on this device";
    return;
  }
  properties_.location.id = device;
  const ContextScope scope(context_);
  driver().granularity(&traits_.granularity, &properties_, granularity_minimum);
  std::size_t total = 0;
  driver().device_total(&total, device);
  traits_.range_size = 4 * std::bit_ceil(total);
  traits_.can_alias = true;
  traits_.mapping_margin = 32 * mib;
  choose_handles(device);
  traits_.can_share = (properties_.handle_types & handle_descriptor) != 0;
}

// Other processes, NCCL and network cards can use a page only if that was asked for when it was
// made. A device may claim a kind of handle that this process is not allowed, so each is tried.
void CudaMemory::choose_handles(int device) {
  const auto claims = [device](int attribute) {
    int value = 0;  // An older driver does not know the attribute.
    return driver().device_attribute.unchecked(&value, attribute, device) == success && value != 0;
  };
  const auto keep_if_allowed = [&](AllocationProperties wanted) {
    std::size_t granularity = 0;
    Allocation page = 0;
    if (driver().granularity.unchecked(&granularity, &wanted, granularity_minimum) != success)
      return;
    if (granularity != traits_.granularity) return;
    const Result result = driver().create.unchecked(&page, granularity, &wanted, 0);
    if (result == success) driver().release(page);
    // A full device tells nothing. Only fabric handles are commonly refused.
    const bool presumed =
        result == error_out_of_memory && (wanted.handle_types & handle_fabric) == 0;
    if (result == success || presumed) properties_ = wanted;
  };
  const auto with_handle = [&](int type) {
    AllocationProperties wanted = properties_;
    wanted.handle_types |= type;
    return wanted;
  };
  if (claims(attribute_descriptor_handles)) keep_if_allowed(with_handle(handle_descriptor));
  if (claims(attribute_rdma_pages)) {
    AllocationProperties wanted = properties_;
    wanted.rdma_capable = 1;
    keep_if_allowed(wanted);
  }
  if (claims(attribute_fabric_handles) && has_imex_channel())
    keep_if_allowed(with_handle(handle_fabric));
}

MemoryInfo CudaMemory::info() {
  const ContextScope scope(context_);
  MemoryInfo info;
  driver().memory_info(&info.free, &info.total);
  return info;
}

Address CudaMemory::allocate(std::size_t size) {
  const UnsafeCallScope scope(context_);
  DevicePointer address = 0;
  driver().allocate(&address, size);
  return address;
}

void CudaMemory::release(Address address, std::size_t /*size*/) {
  const UnsafeCallScope scope(context_);
  driver().free(address);
}

Address CudaMemory::reserve(std::size_t size) {
  const ContextScope scope(context_);
  DevicePointer address = 0;
  driver().reserve(&address, size, traits_.granularity, 0, 0);
  return address;
}

void CudaMemory::unreserve(Address address, std::size_t size) {
  const ContextScope scope(context_);
  driver().unreserve(address, size);
}

PageHandle CudaMemory::create_page(std::size_t size) {
  const ContextScope scope(context_);
  Allocation page = 0;
  driver().create(&page, size, &properties_, 0);
  return PageHandle{page};
}

void CudaMemory::release_page(PageHandle page, std::size_t /*size*/) {
  const ContextScope scope(context_);
  driver().release(static_cast<Allocation>(page));
}

PageHandle CudaMemory::create_host_page(std::size_t size) {
  host::claim_spare(size);
  Allocation page = 0;
  undo_on_failure([&] { page = create_on_host(size); }, [&] { host::unclaim(size); });
  return PageHandle{page};
}

// On the node nearest to the device, and once that is full, on any other.
Allocation CudaMemory::create_on_host(std::size_t size) {
  constexpr int most_nodes = 16;
  const ContextScope scope(context_);
  int nearest = 0;
  driver().device_attribute(&nearest, attribute_host_node, properties_.location.id);
  AllocationProperties wanted{.handle_types = properties_.handle_types & handle_descriptor,
                              .location = {location_host_node, std::max(nearest, 0)}};
  Allocation page = 0;
  const auto create = [&] { return driver().create.unchecked(&page, size, &wanted, 0); };
  Result result = create();
  // Some systems cannot share such pages between processes.
  if (result != success && result != error_out_of_memory && wanted.handle_types != 0) {
    wanted.handle_types = 0;
    result = create();
  }
  for (int node = 0; result == error_out_of_memory && node < most_nodes; ++node) {
    wanted.location.id = node;
    if (node != nearest && create() == success) result = success;
  }
  check(result, "cuMemCreate of host memory");
  return page;
}

void CudaMemory::release_host_page(PageHandle page, std::size_t size) {
  release_page(page, size);
  host::unclaim(size);
}

void CudaMemory::map(Address address, std::size_t size, PageHandle page) {
  const ContextScope scope(context_);
  driver().map(address, size, 0, static_cast<Allocation>(page), 0);
}

void CudaMemory::set_access(Address address, std::size_t size) {
  grant(address, size, properties_.location.id);
}

void CudaMemory::grant(Address address, std::size_t size, int peer) {
  const ContextScope scope(context_);
  const AccessDescription access{.location = {.id = peer}};
  driver().set_access(address, size, &access, 1);
}

void CudaMemory::unmap(Address address, std::size_t size) {
  const ContextScope scope(context_);
  driver().unmap(address, size);
}

int CudaMemory::export_page(PageHandle page) {
  const UnsafeCallScope scope(context_);
  int descriptor = -1;
  driver().export_handle(&descriptor, static_cast<Allocation>(page), handle_descriptor, 0);
  return descriptor;
}

PageHandle CudaMemory::import_page(int descriptor, std::size_t /*size*/) {
  const UnsafeCallScope scope(context_);
  Allocation page = 0;
  driver().import_handle(&page, to_pointer(static_cast<Address>(descriptor)), handle_descriptor);
  return PageHandle{page};
}

Address ManagedMemory::allocate(std::size_t size) {
  const UnsafeCallScope scope(context_);
  DevicePointer address = 0;
  driver().allocate_managed(&address, size, attach_global);
  return address;
}

Address DriverPinnedMemory::lock(std::size_t size) {
  const UnsafeCallScope scope(context_);
  void* pointer = nullptr;
  driver().host_allocate(&pointer, size, host_portable | host_mapped | flags_);
  return to_address(pointer);
}

void DriverPinnedMemory::unlock(Span span) {
  const UnsafeCallScope scope(context_);
  driver().host_free(to_pointer(span.address));
}

}  // namespace snug::cuda
