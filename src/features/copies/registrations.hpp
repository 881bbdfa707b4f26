#pragma once

#include "features/graphs/graphs.hpp"

namespace snug {

// The callers' own host memory that is registered with a device.
class Registrations final : public Feature {
 public:
  struct Entry : Span {
    Device* device = nullptr;
    int index = 0;
  };

  explicit Registrations(Graphs& graphs) : graphs_(graphs) {}

  void add(const Entry& entry, bool read_only) {
    const std::scoped_lock lock(mutex_);
    if (const Entry* other = overlapping(entry)) {
      fail(Cause::invalid_argument, "cannot register {}: it overlaps the {} bytes registered at {}",
           to_pointer(entry.address), other->size, to_pointer(other->address));
    }
    entries_.emplace(entry.address, entry);
    undo_on_failure([&] { entry.device->register_host(entry, read_only); },
                    [&] { entries_.erase(entry.address); });
  }

  void remove(Address address) {
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(address);
    if (found == entries_.end()) {
      fail(Cause::invalid_pointer, "cannot unregister {}: no registration starts there",
           to_pointer(address));
    }
    found->second.device->unregister_host(found->second);
    entries_.erase(found);
  }

  std::optional<Entry> around(Address address) {
    const std::scoped_lock lock(mutex_);
    const Entry* found = overlapping({address, 1});
    return found != nullptr ? std::optional(*found) : std::nullopt;
  }

  Locks locks() override { return {.inner = &mutex_}; }
  void close() override {
    // Any stream may be using registered memory.
    if (!entries_.empty() && !graphs_.wait_for_all_work()) {
      fail(Cause::unsupported,
           "cannot unregister memory while a stream is capturing a graph or a device is being "
           "reset");
    }
    while (!entries_.empty()) remove(entries_.begin()->first);
  }

 private:
  [[nodiscard]] const Entry* overlapping(Span span) const {
    const auto above = entries_.lower_bound(span.end());
    if (above == entries_.begin()) return nullptr;
    const Entry& below = std::prev(above)->second;
    return below.overlaps(span) ? &below : nullptr;
  }

  Graphs& graphs_;
  std::mutex mutex_;
  std::map<Address, Entry> entries_;
};

}  // namespace snug
