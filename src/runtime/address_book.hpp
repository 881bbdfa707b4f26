#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <shared_mutex>

#include "backend/backend.hpp"
#include "base/error.hpp"

namespace snug {

// Which device reserved which addresses, so that a pointer alone finds its device without taking
// the lock of any other.
class AddressBook {
 public:
  void add(Address address, std::size_t size, int device) {
    const std::scoped_lock lock(mutex_);
    entries_[address] = {size, device};
  }

  // Forgets a range if `unreserve` succeeds, before another device can be given its addresses.
  template <typename Unreserve>
  void remove(Address address, const Unreserve& unreserve) {
    const std::scoped_lock lock(mutex_);
    unreserve();
    entries_.erase(address);
  }

  [[nodiscard]] std::optional<int> device_of(Address address) const {
    const std::shared_lock lock(mutex_);
    auto it = entries_.upper_bound(address);
    if (it == entries_.begin()) return {};
    --it;
    if (address - it->first >= it->second.size) return {};
    return it->second.device;
  }

 private:
  struct Entry {
    std::size_t size = 0;
    int device = 0;
  };

  mutable std::shared_mutex mutex_;
  std::map<Address, Entry> entries_;
};

// A device's memory, with its reservations entered in the book.
class BookedMemory final : public VirtualMemory {
 public:
  BookedMemory(VirtualMemory& memory, AddressBook& book, int device)
      : memory_(memory), book_(book), device_(device) {}

  Address reserve(std::size_t size) override {
    const Address address = memory_.reserve(size);
    undo_on_failure([&] { book_.add(address, size, device_); },
                    [&] { memory_.unreserve(address, size); });
    return address;
  }
  void unreserve(Address address, std::size_t size) override {
    book_.remove(address, [&] { memory_.unreserve(address, size); });
  }

  [[nodiscard]] MemoryTraits traits() const override { return memory_.traits(); }
  MemoryInfo info() override { return memory_.info(); }
  PageHandle create_page(std::size_t size) override { return memory_.create_page(size); }
  void release_page(PageHandle page, std::size_t size) override {
    memory_.release_page(page, size);
  }
  void map(Address address, std::size_t size, PageHandle page) override {
    memory_.map(address, size, page);
  }
  void set_access(Address address, std::size_t size) override { memory_.set_access(address, size); }
  void unmap(Address address, std::size_t size) override { memory_.unmap(address, size); }

 private:
  VirtualMemory& memory_;
  AddressBook& book_;
  int device_;
};

}  // namespace snug
