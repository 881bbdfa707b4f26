#pragma once

#include <map>
#include <mutex>

#include "base/span.hpp"

namespace snug {

// Aligned reservations from a driver that aligns to less than the granularity we work in.
class AlignedRanges {
 public:
  template <typename Reserve>
  Address reserve(std::size_t size, std::size_t alignment, const Reserve& reserve) {
    // The entry is made first, so that nothing can fail once the driver has said yes.
    std::map<Address, Span> made{{0, {}}};
    auto entry = made.extract(0);
    entry.mapped() = {reserve(size + alignment), size + alignment};
    entry.key() = align_up(entry.mapped().address, alignment);
    const std::scoped_lock lock(mutex_);
    return whole_.insert(std::move(entry)).position->first;
  }

  template <typename Unreserve>
  void unreserve(Address address, const Unreserve& unreserve) {
    const std::scoped_lock lock(mutex_);
    unreserve(whole_.at(address));
    whole_.erase(address);
  }

 private:
  std::mutex mutex_;
  std::map<Address, Span> whole_;
};

}  // namespace snug
