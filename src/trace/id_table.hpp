#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace snug {

// A hash table from a file's numbers to values. Each event looks one up, and std::unordered_map
// would spend a division and an allocation on that. Any change moves the values.
template <typename Value>
class IdTable {
 public:
  [[nodiscard]] const Value* find(std::uint64_t id) const {
    const Entry& entry = entries_[place_of(id)];
    return entry.used ? &entry.value : nullptr;
  }

  // Null if the id is there already.
  Value* add(std::uint64_t id) {
    if (2 * size_ >= entries_.size()) grow();
    Entry& entry = entries_[place_of(id)];
    if (entry.used) return nullptr;
    entry = {id, true, {}};
    ++size_;
    return &entry.value;
  }

  // The id must be there. Entries that had to pass it move up, so that no search stops short.
  void erase(std::uint64_t id) {
    std::size_t hole = place_of(id);
    for (std::size_t at = wrap(hole + 1); entries_[at].used; at = wrap(at + 1)) {
      if (wrap(at - home_of(entries_[at].id)) < wrap(at - hole)) continue;
      entries_[std::exchange(hole, at)] = entries_[at];
    }
    entries_[hole].used = false;
    --size_;
  }

 private:
  struct Entry {
    std::uint64_t id = 0;
    bool used = false;
    Value value{};
  };

  [[nodiscard]] std::size_t wrap(std::size_t place) const { return place & mask_; }

  // Mixed twice, since addresses step by all sorts of strides.
  [[nodiscard]] std::size_t home_of(std::uint64_t id) const {
    constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;
    id *= golden;
    return ((id ^ (id >> 32)) * golden) >> std::countl_zero(mask_);
  }

  [[nodiscard]] std::size_t place_of(std::uint64_t id) const {
    std::size_t place = home_of(id);
    while (entries_[place].used && entries_[place].id != id) place = wrap(place + 1);
    return place;
  }

  void grow() {
    const std::vector<Entry> old = std::exchange(entries_, std::vector<Entry>(2 * entries_.size()));
    mask_ = entries_.size() - 1;
    for (const Entry& entry : old) {
      if (entry.used) entries_[place_of(entry.id)] = entry;
    }
  }

  std::size_t mask_ = 15;
  std::vector<Entry> entries_ = std::vector<Entry>(mask_ + 1);
  std::size_t size_ = 0;
};

}  // namespace snug
