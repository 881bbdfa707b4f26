#pragma once

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <shared_mutex>

#include "base/error.hpp"
#include "base/span.hpp"

namespace snug {

class LockedHeap;

// Which heap has which addresses, so that a pointer alone finds its heap without taking the lock of
// any other. Only a heap that holds its own lock adds, moves or removes its entries.
class AddressBook {
 public:
  // What resets have done to an entry's memory, as far as is known. Each implies those before it.
  enum class Fate : std::uint8_t { whole, destroyed, reused };

  void add(Span span, LockedHeap& owner) {
    const std::scoped_lock lock(mutex_);
    const auto after = lost_.lower_bound(span.address + span.size);
    if (after != lost_.begin() && end_of(*std::prev(after)) > span.address) {
      fail(Cause::unsupported,
           "cannot take memory at {}: a reset of a device has destroyed buffers there, whose frees "
           "would be taken for those of new ones; free them first",
           to_pointer(span.address));
    }
    entries_[span.address] = {span.size, &owner};
  }

  // For memory that a reset is about to destroy. The driver may then give its addresses to anybody,
  // but no heap may take them until `forget_lost`.
  void lose(Address address) { move(address, entries_, lost_); }
  void regain(Address address) { move(address, lost_, entries_); }
  // Of the memory around this address, if it was lost.
  void note_fate(Address address, Fate fate) {
    const std::scoped_lock lock(mutex_);
    if (Entry* entry = find(lost_, address)) entry->fate = std::max(entry->fate, fate);
  }
  void forget_lost(Address address, const LockedHeap& owner) {
    const std::scoped_lock lock(mutex_);
    const auto found = lost_.find(address);
    if (found != lost_.end() && found->second.owner == &owner) lost_.erase(found);
    has_lost_any_ = !lost_.empty();
  }
  [[nodiscard]] bool has_lost_any() const { return has_lost_any_; }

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
    const Entry* entry = find(entries_, address);
    return entry != nullptr ? entry->owner : nullptr;
  }

  struct Claim {
    LockedHeap* heap = nullptr;
    Fate fate = Fate::whole;
  };
  // The owner or else the former one, in one look, since a reset may begin or be refused meanwhile.
  [[nodiscard]] Claim claim_on(Address address) const {
    const std::shared_lock lock(mutex_);
    const Entry* entry = find(entries_, address);
    if (entry == nullptr) entry = find(lost_, address);
    return entry != nullptr ? Claim{entry->owner, entry->fate} : Claim{};
  }

  // In a forked child, where the threads that were reading are gone.
  void forget_readers() { std::construct_at(&mutex_); }

 private:
  struct Entry {
    std::size_t size = 0;
    LockedHeap* owner = nullptr;
    Fate fate = Fate::whole;
  };

  using Entries = std::map<Address, Entry>;

  static Address end_of(const Entries::value_type& each) { return each.first + each.second.size; }

  void move(Address address, Entries& from, Entries& to) {
    const std::scoped_lock lock(mutex_);
    to.insert(from.extract(address));
    has_lost_any_ = !lost_.empty();
  }

  template <typename Map>
  static auto find(Map& entries, Address address) -> decltype(&entries.begin()->second) {
    const auto after = entries.upper_bound(address);
    if (after == entries.begin()) return nullptr;
    auto& before = *std::prev(after);
    return address < end_of(before) ? &before.second : nullptr;
  }

  mutable std::shared_mutex mutex_;
  Entries entries_;
  Entries lost_;
  std::atomic<bool> has_lost_any_ = false;
};

}  // namespace snug
