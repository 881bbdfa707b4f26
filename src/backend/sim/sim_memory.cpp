#include "backend/sim/sim_memory.hpp"

#include <sys/eventfd.h>

#include <algorithm>

#include "backend/host/system.hpp"

namespace snug::sim {
namespace {

// Above any user-space address, so that touching simulated memory faults.
constexpr Address first_address = Address{1} << 57;
// Plain allocations lie below this, and far above every range.
constexpr Address plain_top = Address{15} << 60;
constexpr Address plain_bottom = Address{8} << 60;

}  // namespace

MemoryTraits SimMemory::traits() const {
  if (kind_ != Kind::device) return kind_ == Kind::managed ? managed_traits : pinned_traits;
  MemoryTraits traits = model_.options.traits;
  if (traits.granularity == 0) traits.caveat = "this simulated device has no virtual memory";
  traits.can_share = traits.granularity != 0 && traits.can_alias;
  return traits;
}

MemoryInfo SimMemory::info() {
  const auto lock = model_.enter(Call::info);
  return {.free = model_.options.capacity - outstanding_.page_bytes,
          .total = model_.options.capacity};
}

Address SimMemory::allocate(std::size_t size) {
  const auto lock = model_.enter(Call::allocate);
  model_.require(size > 0, "allocation of nothing");
  if (size > model_.options.capacity - outstanding_.page_bytes) {
    fail(Cause::out_of_memory, "sim: device full");
  }
  const Address address = plain_address(size);
  model_.mappings.emplace(address, Mapping{size, new_page(size), device_, kind_, true, {device_}});
  ++outstanding_.mappings;
  return address;
}

// Each lies below the others, as with NVIDIA's driver.
Address SimMemory::plain_address(std::size_t size) {
  if (kind_ != Kind::device) return host::map(size);
  const auto lowest = model_.mappings.lower_bound(plain_bottom);
  const Address below = lowest == model_.mappings.end() ? plain_top : lowest->first;
  const std::size_t offset = model_.options.misalignment;
  if (below - plain_bottom < size + mib) fail(Cause::out_of_memory, "sim: out of address space");
  return align_down(below - size - offset, 512) + offset;
}

void SimMemory::release(Address address, std::size_t size) {
  const auto lock = model_.enter(Call::release);
  const PageHandle page = whole_mapping(address, size, true).page;
  model_.note_wait_for_all();
  remove_mapping(address, size);
  delete_page(page);
  if (kind_ != Kind::device) host::unreserve({address, size});
}

// First fit: ranges touch and addresses come back, as they may with a real driver.
Address SimMemory::reserve(std::size_t size) {
  const auto lock = model_.enter(Call::reserve);
  require_granular(size);
  if (size > model_.options.address_space - outstanding_.reserved_bytes) {
    fail(Cause::out_of_memory, "sim: out of address space");
  }
  Address address = first_address;
  for (const auto& [start, length] : model_.ranges) {
    if (start - address >= size) break;
    address = start + length;
  }
  model_.ranges.emplace(address, size);
  ranges_.emplace(address, size);
  outstanding_.reserved_bytes += size;
  return address;
}

void SimMemory::unreserve(Address address, std::size_t size) {
  const auto lock = model_.enter(Call::unreserve);
  const auto range = ranges_.find(address);
  model_.require(range != ranges_.end() && range->second == size, "unreserve of no whole range");
  model_.require(!model_.any_mapped(address, size), "unreserve of a range that has mappings");
  ranges_.erase(range);
  model_.ranges.erase(address);
  outstanding_.reserved_bytes -= size;
}

PageHandle SimMemory::create_page(std::size_t size) {
  const auto lock = model_.enter(Call::create_page);
  require_granular(size);
  if (size > model_.options.capacity - outstanding_.page_bytes)
    fail(Cause::out_of_memory, "sim: device full");
  return new_page(size);
}

PageHandle SimMemory::create_host_page(std::size_t size) {
  if (model_.options.host_capacity == 0) return Memory::create_host_page(size);
  const auto lock = model_.enter(Call::create_page);
  require_granular(size);
  if (size > model_.options.host_capacity - outstanding_.host_page_bytes)
    fail(Cause::out_of_memory, "sim: host full");
  return new_page(size, /*on_host=*/true);
}

PageHandle SimMemory::new_page(std::size_t size, bool on_host) {
  const PageHandle page{++model_.last_id};
  const Page made{.size = size, .on_host = on_host, .charged = &outstanding_};
  charge(model_.pages.emplace(page, made).first->second, Clock::making_host_page);
  if (!on_host) ++outstanding_.pages;
  (on_host ? outstanding_.host_page_bytes : outstanding_.page_bytes) += size;
  peaks_.page_bytes = std::max(peaks_.page_bytes, outstanding_.page_bytes);
  peaks_.host_page_bytes = std::max(peaks_.host_page_bytes, outstanding_.host_page_bytes);
  return page;
}

void SimMemory::charge(const Page& page, Clock::Time per_mib_on_host) {
  model_.clock.spend(Clock::page_call + Clock::cost(per_mib_on_host, page.on_host ? page.size : 0));
}

void SimMemory::release_page(PageHandle page, std::size_t size) {
  const auto lock = model_.enter(Call::release_page);
  Page& released = whole_page(page, size);
  model_.require(released.handles > 1 || released.mappings == 0, "release of a mapped page");
  if (--released.handles == 0) delete_page(page);
}

void SimMemory::delete_page(PageHandle page) {
  const auto entry = model_.pages.extract(page);
  const Page& gone = entry.mapped();
  (gone.on_host ? gone.charged->host_page_bytes : gone.charged->page_bytes) -= gone.size;
  if (!gone.on_host) --gone.charged->pages;
  charge(gone, {});
}

// The descriptor holds the page's number, and so means something to this machine only.
int SimMemory::export_page(PageHandle page) {
  const auto lock = model_.enter(Call::export_page);
  model_.require(model_.pages.contains(page), "export of a released page");
  const int descriptor = eventfd(static_cast<unsigned>(page), EFD_CLOEXEC | EFD_NONBLOCK);
  if (descriptor < 0) fail(Cause::driver, "sim: no file descriptor is left");
  return descriptor;
}

PageHandle SimMemory::import_page(int descriptor, std::size_t size) {
  const auto lock = model_.enter(Call::import_page);
  eventfd_t number = 0;
  model_.require(eventfd_read(descriptor, &number) == 0, "import of what is no page");
  ++whole_page(PageHandle{number}, size).handles;
  return PageHandle{number};
}

void SimMemory::map(Address address, std::size_t size, PageHandle page) {
  const auto lock = model_.enter(Call::map);
  require_granular(address);
  Page& mapped = whole_page(page, size);
  const auto next = ranges_.upper_bound(address);
  model_.require(
      next != ranges_.begin() && address + size <= std::prev(next)->first + std::prev(next)->second,
      "map outside one reserved range");
  model_.require(!model_.any_mapped(address, size), "map over a mapping");
  model_.require(mapped.mappings == 0 || traits().can_alias, "alias on a device without aliases");
  model_.mappings.emplace(address, Mapping{.size = size, .page = page, .device = device_});
  ++outstanding_.mappings;
  ++mapped.mappings;
  charge(mapped, Clock::mapping_host_page);
}

void SimMemory::set_access(Address address, std::size_t size) {
  const auto lock = model_.enter(Call::set_access);
  whole_mapping(address, size).accessors.insert(device_);
}

void SimMemory::grant(Address address, std::size_t size, int peer) {
  const auto lock = model_.enter(Call::grant);
  model_.require(model_.options.peer_access && peer != device_, "access for what is no peer");
  whole_mapping(address, size).accessors.insert(peer);
}

bool SimMemory::wire(Address address, std::size_t size) {
  const std::scoped_lock lock(model_.mutex);
  std::size_t total = size;
  for (const auto& [start, length] : wired_) total += length;
  return total <= model_.options.wirable && wired_.emplace(address, size).second;
}

void SimMemory::unwire(Address address, std::size_t /*size*/) {
  const std::scoped_lock lock(model_.mutex);
  model_.require(wired_.erase(address) == 1, "unwiring of memory that is not wired");
}

void SimMemory::unmap(Address address, std::size_t size) {
  const auto lock = model_.enter(Call::unmap);
  const PageHandle page = whole_mapping(address, size).page;
  remove_mapping(address, size);
  --model_.pages.at(page).mappings;
  charge(model_.pages.at(page), Clock::unmapping_host_page);
}

void SimMemory::remove_mapping(Address address, std::size_t size) {
  model_.require_unused({address, size});
  model_.mappings.erase(address);
  wired_.erase(address);
  --outstanding_.mappings;
}

std::vector<Extent> SimMemory::resolve(Address address, std::size_t size) {
  const std::scoped_lock lock(model_.mutex);
  return model_.resolve(address, size);
}

Outstanding SimMemory::outstanding() {
  const std::scoped_lock lock(model_.mutex);
  return outstanding_;
}

Outstanding SimMemory::take_peaks() {
  const std::scoped_lock lock(model_.mutex);
  return std::exchange(peaks_, outstanding_);
}

void SimMemory::require_granular(std::size_t value) {
  model_.require(traits().granularity != 0, "virtual memory call on memory that has none");
  model_.require(value != 0 && value % traits().granularity == 0,
                 "size or address off the granularity");
}

Mapping& SimMemory::whole_mapping(Address address, std::size_t size, bool plain) {
  const auto found = model_.mappings.find(address);
  const bool whole = found != model_.mappings.end() && found->second.size == size;
  model_.require(whole && found->second.plain == plain && found->second.device == device_ &&
                     found->second.kind == kind_,
                 "not one whole mapping");
  return found->second;
}

Page& SimMemory::whole_page(PageHandle page, std::size_t size) {
  const auto found = model_.pages.find(page);
  model_.require(found != model_.pages.end() && found->second.size == size, "not one whole page");
  return found->second;
}

}  // namespace snug::sim
