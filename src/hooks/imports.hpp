#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "base/span.hpp"

namespace snug::hooks {

// The buffers of other processes that the program has opened by CUDA's own call. Thread-safe.
class Imports {
 public:
  void add(Span buffer) {
    const std::scoped_lock lock(mutex_);
    open_.emplace(buffer.address, buffer.size);
  }

  // False if none starts there. A buffer may be open several times.
  bool remove(Address address) {
    const std::scoped_lock lock(mutex_);
    return !open_.extract(address).empty();
  }

  std::optional<Span> around(Address address) {
    const std::scoped_lock lock(mutex_);
    auto after = open_.upper_bound(address);
    if (after == open_.begin()) return {};
    --after;
    const Span buffer{after->first, after->second};
    return buffer.contains({address, 1}) ? std::optional(buffer) : std::nullopt;
  }

 private:
  std::mutex mutex_;
  std::multimap<Address, std::size_t> open_;
};

}  // namespace snug::hooks
