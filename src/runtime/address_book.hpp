#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <shared_mutex>

#include "base/error.hpp"
#include "base/span.hpp"

namespace snug {

class LockedHeap;

// Which heap has which addresses, so that a pointer alone finds its heap without taking the lock of
// any other. Only a heap that holds its own lock writes here.
class AddressBook {
 public:
  void add(Span span, LockedHeap& owner) {
    const std::scoped_lock lock(mutex_);
    entries_[span.address] = {span.size, &owner};
  }

  // Forgets the addresses before the driver can give them to another heap, and remembers them again
  // if `give_back` fails. That may block, so it runs without the lock.
  template <typename GiveBack>
  void remove(Address address, const GiveBack& give_back) {
    std::unique_lock lock(mutex_);
    auto entry = entries_.extract(address);
    lock.unlock();
    undo_on_failure(give_back, [&] {
      lock.lock();
      entries_.insert(std::move(entry));
    });
  }

  [[nodiscard]] LockedHeap* owner_of(Address address) const {
    const std::shared_lock lock(mutex_);
    auto it = entries_.upper_bound(address);
    if (it == entries_.begin()) return nullptr;
    --it;
    return address - it->first < it->second.size ? it->second.owner : nullptr;
  }

  // In a forked child, where the threads that were reading are gone.
  void forget_readers() { std::construct_at(&mutex_); }

 private:
  struct Entry {
    std::size_t size = 0;
    LockedHeap* owner = nullptr;
  };

  mutable std::shared_mutex mutex_;
  std::map<Address, Entry> entries_;
};

}  // namespace snug
