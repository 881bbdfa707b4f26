#pragma once

#include "core/events.hpp"
#include "core/stats.hpp"

namespace snug {

// Bounds on held memory.
struct Bounds {
  std::size_t soft = unlimited;  // Beyond this, cache is used or released before growing.
  std::size_t hard = unlimited;  // Never below what is held.
};

// What a heap has once for all its arenas.
struct HeapWide {
  Stats stats;
  Bounds limits;
  Observers observers;
  // Those that the driver waits for when it takes back a plain allocation.
  std::function<std::vector<Streams*>()> devices;
};

// What a user that no event can be asked about counts on, in all of an arena's memory.
enum class Pin : std::uint8_t {
  none,
  addresses,  // A graph may use any address that was ever handed out, so none is unmapped.
  pages,      // A network card needs the very pages too, so none is moved either.
};

// One arena's share of its heap's statistics.
class Usage {
 public:
  Usage(PoolId pool, HeapWide& heap) : pool_(pool), heap_(heap) {}

  void add_held(Zone zone, std::size_t bytes) {
    held_ += bytes;
    heap_.stats.held.add(zone, bytes);
    heap_.stats.pieces.add(zone, 1);
    heap_.observers.tell({.change = Change::held, .bytes = heap_.stats.held.all.current()});
  }

  void remove_held(Zone zone, std::size_t bytes) {
    held_ -= bytes;
    heap_.stats.held.remove(zone, bytes);
    heap_.stats.pieces.remove(zone, 1);
    heap_.observers.tell({.change = Change::held, .bytes = heap_.stats.held.all.current()});
  }

  void tell(Change change, Span span = {}, Zone zone = Zone::large) const {
    heap_.observers.tell({change, span, zone, pool_});
  }

  [[nodiscard]] PoolId pool() const { return pool_; }
  [[nodiscard]] std::vector<Streams*> devices() const { return heap_.devices(); }
  [[nodiscard]] Counts& counts() const { return heap_.stats.counts; }
  [[nodiscard]] std::size_t held() const { return held_; }
  [[nodiscard]] std::size_t cached() const { return minus_or_zero(held_, active); }
  [[nodiscard]] bool pinned() const { return pin != Pin::none; }

  // What the heap's limits leave for this arena.
  [[nodiscard]] Bounds limits() const {
    const std::size_t others = heap_.stats.held.all.current() - held_;
    return {minus_or_zero(heap_.limits.soft, others), minus_or_zero(heap_.limits.hard, others)};
  }

  std::size_t allocated = 0;
  std::size_t active = 0;
  std::size_t awaited = 0;  // Pending, with no hold: events will free it.
  std::size_t peak = 0;  // Of allocated bytes since memory was last given back. It steers growth.
  Pin pin = Pin::none;

 private:
  const PoolId pool_;
  HeapWide& heap_;
  std::size_t held_ = 0;
};

}  // namespace snug
