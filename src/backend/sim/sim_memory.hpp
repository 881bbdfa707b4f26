#pragma once

#include "backend/sim/model.hpp"

namespace snug::sim {

// Device memory lies at addresses that the host cannot touch. The other kinds are real host memory.
class SimMemory final : public Memory {
 public:
  SimMemory(Model& model, int device, Kind kind) : model_(model), device_(device), kind_(kind) {}

  [[nodiscard]] MemoryTraits traits() const override;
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
  void release_host_page(PageHandle page, std::size_t size) override { release_page(page, size); }
  std::size_t host_total() override { return model_.options.host_capacity; }
  int export_page(PageHandle page) override;
  PageHandle import_page(int descriptor, std::size_t size) override;
  bool wire(Address address, std::size_t size) override;
  void unwire(Address address, std::size_t size) override;

  // The physical memory behind some addresses, all of which must be accessible.
  std::vector<Extent> resolve(Address address, std::size_t size);
  Outstanding outstanding();
  // The most bytes of pages, and of host pages, since this was last asked.
  Outstanding take_peaks();

 private:
  void require_granular(std::size_t value);
  PageHandle new_page(std::size_t size, bool on_host = false);
  void charge(const Page& page, Clock::Time per_mib_on_host);
  void delete_page(PageHandle page);
  Address plain_address(std::size_t size);
  Mapping& whole_mapping(Address address, std::size_t size, bool plain = false);
  void remove_mapping(Address address, std::size_t size);
  Page& whole_page(PageHandle page, std::size_t size);

  Model& model_;
  const int device_;
  const Kind kind_;
  Outstanding outstanding_;
  Outstanding peaks_;
  std::map<Address, std::size_t> ranges_;
  std::map<Address, std::size_t> wired_;
};

}  // namespace snug::sim
