#pragma once

#include "backend/backend.hpp"
#include "backend/cuda/abi.hpp"
#include "backend/host/pinned_memory.hpp"

namespace snug::cuda {

class CudaMemory final : public Memory {
 public:
  CudaMemory(int device, Context context);

  [[nodiscard]] MemoryTraits traits() const override { return traits_; }
  MemoryInfo info() override;
  Address allocate(std::size_t size) override;
  void release(Address address, std::size_t size) override;
  Address reserve(std::size_t size) override;
  void unreserve(Address address, std::size_t size) override;
  PageHandle create_page(std::size_t size) override;
  void release_page(PageHandle page, std::size_t size) override;
  void map(Address address, std::size_t size, PageHandle page) override;
  void set_access(Address address, std::size_t size) override;
  void unmap(Address address, std::size_t size) override;
  void grant(Address address, std::size_t size, int peer) override;
  PageHandle create_host_page(std::size_t size) override;
  void release_host_page(PageHandle page, std::size_t size) override;
  std::size_t host_total() override { return host::unclaimed().total; }
  int export_page(PageHandle page) override;
  PageHandle import_page(int descriptor, std::size_t size) override;

 private:
  void choose_handles(int device);
  Allocation create_on_host(std::size_t size);

  Context context_;
  AllocationProperties properties_;
  MemoryTraits traits_;
};

class ManagedMemory final : public Memory {
 public:
  ManagedMemory(Memory& device_memory, Context context)
      : device_memory_(device_memory), context_(context) {}

  [[nodiscard]] MemoryTraits traits() const override { return managed_traits; }
  MemoryInfo info() override { return device_memory_.info(); }
  Address allocate(std::size_t size) override;
  void release(Address address, std::size_t size) override {
    device_memory_.release(address, size);
  }

 private:
  Memory& device_memory_;
  Context context_;
};

// From the driver's own call, which alone can change how the processor caches a page.
class DriverPinnedMemory final : public host::LockedMemory {
 public:
  DriverPinnedMemory(Context context, unsigned flags) : context_(context), flags_(flags) {}

 private:
  Address lock(std::size_t size) override;
  void unlock(Span span) override;

  Context context_;
  unsigned flags_;
};

}  // namespace snug::cuda
