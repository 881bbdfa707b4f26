// What a heap tells those who watch it.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "base/span.hpp"
#include "heap/block.hpp"

namespace snug {

using PoolId = std::uint64_t;
inline constexpr PoolId no_pool = 0;

enum class Change : std::uint8_t {
  allocated,
  freed,
  cached,
  mapped,
  unmapped,
  segment_added,
  segment_removed,
};

struct Notice {
  Change change = Change::allocated;
  Span span;
  Zone zone = Zone::large;
  PoolId pool = no_pool;
  std::size_t requested = 0;
  std::optional<StreamHandle> stream;  // Known only while it is attached.
};

// Runs in the middle of a change to the heap, so it may neither throw nor call the heap.
using Observer = std::function<void(const Notice&)>;

class Observers {
 public:
  using Key = std::pair<Address, Address>;

  void add(Key key, Observer observer) { all_.emplace_back(key, std::move(observer)); }
  // False if there was none.
  bool remove(Key key) {
    return std::erase_if(all_, [&](const auto& each) { return each.first == key; }) > 0;
  }
  void clear() { all_.clear(); }

  [[nodiscard]] bool any() const { return !all_.empty(); }
  void tell(const Notice& notice) const {
    for (const auto& [key, observer] : all_) observer(notice);
  }

 private:
  std::vector<std::pair<Key, Observer>> all_;
};

}  // namespace snug
