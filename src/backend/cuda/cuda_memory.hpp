#pragma once

#include "backend/backend.hpp"
#include "backend/cuda/abi.hpp"

namespace snug::cuda {

// Device memory through the driver's virtual memory calls.
class CudaMemory final : public VirtualMemory {
 public:
  CudaMemory(int device, Context context);

  [[nodiscard]] MemoryTraits traits() const override { return traits_; }
  MemoryInfo info() override;
  Address reserve(std::size_t size) override;
  void unreserve(Address address, std::size_t size) override;
  PageHandle create_page(std::size_t size) override;
  void release_page(PageHandle page, std::size_t size) override;
  void map(Address address, std::size_t size, PageHandle page) override;
  void set_access(Address address, std::size_t size) override;
  void unmap(Address address, std::size_t size) override;

 private:
  Context context_;
  AllocationProperties properties_;
  MemoryTraits traits_;
};

}  // namespace snug::cuda
