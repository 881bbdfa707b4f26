// What a heap tells those who watch it.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "base/span.hpp"
#include "heap/block.hpp"
#include "heap/journal.hpp"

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

  void add(Key key, Observer observer) {
    all_.emplace_back(key, std::move(observer));
    count();
  }
  // False if there was none.
  bool remove(Key key) {
    const bool found = std::erase_if(all_, [&](const auto& each) { return each.first == key; }) > 0;
    count();
    return found;
  }
  // Null for none.
  void set_journal(Journal* journal) {
    journal_ = journal;
    count();
  }
  void clear() { *this = {}; }

  [[nodiscard]] bool any() const { return !all_.empty(); }
  [[nodiscard]] Journal* journal() const { return journal_; }
  // One test for both, since it is on the hit path.
  [[nodiscard]] bool any_or_journal() const { return any_or_journal_; }
  void tell(const Notice& notice) const {
    for (const auto& [key, observer] : all_) observer(notice);
  }

 private:
  void count() { any_or_journal_ = any() || journal_ != nullptr; }

  std::vector<std::pair<Key, Observer>> all_;
  Journal* journal_ = nullptr;
  bool any_or_journal_ = false;
};

}  // namespace snug
