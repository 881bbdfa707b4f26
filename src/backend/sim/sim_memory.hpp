#pragma once

#include <map>
#include <vector>

#include "backend/sim/model.hpp"

namespace snug::sim {

// What a device has given out and not got back.
struct Outstanding {
  std::size_t page_bytes = 0;
  std::size_t mappings = 0;
  std::size_t reserved_bytes = 0;

  bool operator==(const Outstanding&) const = default;
};

class SimMemory final : public VirtualMemory {
 public:
  explicit SimMemory(Model& model) : model_(model) {}

  [[nodiscard]] MemoryTraits traits() const override { return model_.options.traits; }
  MemoryInfo info() override;
  Address reserve(std::size_t size) override;
  void unreserve(Address address, std::size_t size) override;
  PageHandle create_page(std::size_t size) override;
  void release_page(PageHandle page, std::size_t size) override;
  void map(Address address, std::size_t size, PageHandle page) override;
  void set_access(Address address, std::size_t size) override;
  void unmap(Address address, std::size_t size) override;

  // The physical memory behind some addresses, all of which must be accessible.
  std::vector<Extent> resolve(Address address, std::size_t size);
  Outstanding outstanding();

 private:
  struct Page {
    std::size_t size = 0;
    int mappings = 0;
  };
  struct Mapping {
    std::size_t size = 0;
    PageHandle page{};
    bool accessible = false;
  };

  void require_granular(std::size_t value);
  [[nodiscard]] bool any_mapped(Address address, std::size_t size) const;
  Mapping& whole_mapping(Address address, std::size_t size);
  Page& whole_page(PageHandle page, std::size_t size);

  Model& model_;
  std::size_t page_bytes_ = 0;
  std::size_t reserved_bytes_ = 0;
  std::map<Address, std::size_t> ranges_;
  std::map<PageHandle, Page> pages_;
  std::map<Address, Mapping> mappings_;
};

}  // namespace snug::sim
