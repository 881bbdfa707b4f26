#include "backend/sim/sim_memory.hpp"

#include <algorithm>

namespace snug::sim {
namespace {

// Above any user-space address, so that touching simulated memory faults.
constexpr Address first_address = Address{1} << 57;

}  // namespace

MemoryInfo SimMemory::info() {
  const auto lock = model_.enter(Call::info);
  return {.free = model_.options.capacity - page_bytes_, .total = model_.options.capacity};
}

// First fit: ranges touch and addresses come back, as they may with a real driver.
Address SimMemory::reserve(std::size_t size) {
  const auto lock = model_.enter(Call::reserve);
  require_granular(size);
  if (size > model_.options.address_space - reserved_bytes_) {
    fail(Cause::out_of_memory, "sim: out of address space");
  }
  Address address = first_address;
  for (const auto& [start, length] : model_.ranges) {
    if (start - address >= size) break;
    address = start + length;
  }
  model_.ranges.emplace(address, size);
  ranges_.emplace(address, size);
  reserved_bytes_ += size;
  return address;
}

void SimMemory::unreserve(Address address, std::size_t size) {
  const auto lock = model_.enter(Call::unreserve);
  const auto range = ranges_.find(address);
  model_.require(range != ranges_.end() && range->second == size, "unreserve of no whole range");
  model_.require(!any_mapped(address, size), "unreserve of a range that has mappings");
  ranges_.erase(range);
  model_.ranges.erase(address);
  reserved_bytes_ -= size;
}

PageHandle SimMemory::create_page(std::size_t size) {
  const auto lock = model_.enter(Call::create_page);
  require_granular(size);
  if (size > model_.options.capacity - page_bytes_) fail(Cause::out_of_memory, "sim: device full");
  const PageHandle page{++model_.last_id};
  pages_.emplace(page, Page{.size = size});
  page_bytes_ += size;
  return page;
}

void SimMemory::release_page(PageHandle page, std::size_t size) {
  const auto lock = model_.enter(Call::release_page);
  model_.require(whole_page(page, size).mappings == 0, "release of a mapped page");
  pages_.erase(page);
  page_bytes_ -= size;
}

void SimMemory::map(Address address, std::size_t size, PageHandle page) {
  const auto lock = model_.enter(Call::map);
  require_granular(address);
  Page& mapped = whole_page(page, size);
  const auto next = ranges_.upper_bound(address);
  model_.require(
      next != ranges_.begin() && address + size <= std::prev(next)->first + std::prev(next)->second,
      "map outside one reserved range");
  model_.require(!any_mapped(address, size), "map over a mapping");
  model_.require(mapped.mappings == 0 || traits().can_alias, "alias on a device without aliases");
  mappings_.emplace(address, Mapping{.size = size, .page = page});
  ++mapped.mappings;
}

void SimMemory::set_access(Address address, std::size_t size) {
  const auto lock = model_.enter(Call::set_access);
  whole_mapping(address, size).accessible = true;
}

void SimMemory::unmap(Address address, std::size_t size) {
  const auto lock = model_.enter(Call::unmap);
  const Mapping& mapping = whole_mapping(address, size);
  for (const auto& queue : model_.queues) {
    for (const Work& work : queue->work) {
      model_.require(work.address >= address + size || address >= work.address + work.size,
                     "unmap of memory that queued work uses");
    }
  }
  --pages_.at(mapping.page).mappings;
  mappings_.erase(address);
}

std::vector<Extent> SimMemory::resolve(Address address, std::size_t size) {
  const std::scoped_lock lock(model_.mutex);
  std::vector<Extent> extents;
  for (const Address end = address + size; address < end;) {
    model_.require(any_mapped(address, 1), "use of unmapped memory");
    const auto& [start, mapping] = *std::prev(mappings_.upper_bound(address));
    model_.require(mapping.accessible, "use of a mapping without access");
    const Address stop = std::min(end, start + mapping.size);
    extents.push_back({mapping.page, address - start, stop - start});
    address = stop;
  }
  return extents;
}

Outstanding SimMemory::outstanding() {
  const std::scoped_lock lock(model_.mutex);
  return {page_bytes_, mappings_.size(), reserved_bytes_};
}

void SimMemory::require_granular(std::size_t value) {
  model_.require(value != 0 && value % traits().granularity == 0,
                 "size or address off the granularity");
}

bool SimMemory::any_mapped(Address address, std::size_t size) const {
  const auto next = mappings_.lower_bound(address + size);
  if (next == mappings_.begin()) return false;
  return std::prev(next)->first + std::prev(next)->second.size > address;
}

SimMemory::Mapping& SimMemory::whole_mapping(Address address, std::size_t size) {
  const auto found = mappings_.find(address);
  model_.require(found != mappings_.end() && found->second.size == size, "not one whole mapping");
  return found->second;
}

SimMemory::Page& SimMemory::whole_page(PageHandle page, std::size_t size) {
  const auto found = pages_.find(page);
  model_.require(found != pages_.end() && found->second.size == size, "not one whole page");
  return found->second;
}

}  // namespace snug::sim
