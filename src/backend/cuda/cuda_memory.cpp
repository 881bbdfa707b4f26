#include "backend/cuda/cuda_memory.hpp"

#include <bit>

#include "backend/cuda/driver.hpp"

namespace snug::cuda {

CudaMemory::CudaMemory(int device, Context context) : context_(context) {
  int supported = 0;
  driver().device_attribute(&supported, attribute_virtual_memory, device);
  if (supported == 0) {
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

Address ManagedMemory::allocate(std::size_t size) {
  const UnsafeCallScope scope(context_);
  DevicePointer address = 0;
  driver().allocate_managed(&address, size, attach_global);
  return address;
}

Address WriteCombinedMemory::lock(std::size_t size) {
  const UnsafeCallScope scope(context_);
  void* pointer = nullptr;
  driver().host_allocate(&pointer, size, host_portable | host_mapped | host_write_combined);
  return to_address(pointer);
}

void WriteCombinedMemory::unlock(Span span) {
  const UnsafeCallScope scope(context_);
  driver().host_free(to_pointer(span.address));
}

}  // namespace snug::cuda
