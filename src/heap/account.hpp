#pragma once

#include <cstddef>

#include "heap/notices.hpp"
#include "heap/stats.hpp"

namespace snug {

// Bounds on held memory.
struct Bounds {
  std::size_t soft = unlimited;  // Beyond this, cache is used or released before growing.
  std::size_t hard = unlimited;
};

// The books that all arenas of a heap share.
struct Books {
  Stats stats;
  Bounds limits;
  Observers observers;
};

// One arena's part of the books.
class Account {
 public:
  Account(PoolId pool, Books& books) : pool_(pool), books_(books) {}

  void add_held(Zone zone, std::size_t bytes) {
    held_ += bytes;
    books_.stats.held.add(zone, bytes);
    books_.stats.pieces.add(zone, 1);
    tell_held();
  }

  void remove_held(Zone zone, std::size_t bytes) {
    held_ -= bytes;
    books_.stats.held.remove(zone, bytes);
    books_.stats.pieces.remove(zone, 1);
    tell_held();
  }

  void tell(Change change, Span span, Zone zone) const {
    books_.observers.tell({change, span, zone, pool_});
  }

  [[nodiscard]] PoolId pool() const { return pool_; }
  [[nodiscard]] Counts& counts() const { return books_.stats.counts; }
  [[nodiscard]] std::size_t held() const { return held_; }
  [[nodiscard]] std::size_t cached() const { return minus_or_zero(held_, active); }

  // What the heap's limits leave for this arena.
  [[nodiscard]] Bounds limits() const {
    const std::size_t others = books_.stats.held.all.current() - held_;
    return {minus_or_zero(books_.limits.soft, others), minus_or_zero(books_.limits.hard, others)};
  }

  std::size_t allocated = 0;
  std::size_t active = 0;
  std::size_t peak = 0;  // Of allocated bytes since memory was last given back. It steers growth.
  std::size_t awaited = 0;  // Of its newest pending blocks, what events would free. Set at a miss.
  // A graph or a network card may use any address that was ever handed out, so none is unmapped.
  bool keeps_pages = false;

 private:
  void tell_held() const {
    if (Journal* journal = books_.observers.journal())
      journal->held(books_.stats.held.all.current());
  }

  const PoolId pool_;
  Books& books_;
  std::size_t held_ = 0;
};

}  // namespace snug
