#include "backend/cuda/cuda_memory.hpp"

#include <bit>

#include "backend/cuda/driver.hpp"
#include "base/error.hpp"

namespace snug::cuda {

CudaMemory::CudaMemory(int device, Context context) : context_(context) {
  int supported = 0;
  driver().device_attribute(&supported, attribute_virtual_memory, device);
  if (supported == 0) {
    fail(Cause::unsupported, "CUDA device {} has no virtual memory management", device);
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
  const ContextScope scope(context_);
  const AccessDescription access{.location = properties_.location};
  driver().set_access(address, size, &access, 1);
}

void CudaMemory::unmap(Address address, std::size_t size) {
  const ContextScope scope(context_);
  driver().unmap(address, size);
}

}  // namespace snug::cuda
