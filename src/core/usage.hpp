#pragma once

#include "core/events.hpp"
#include "core/stats.hpp"

namespace snug {

// Bounds on held memory.
struct Bounds {
  std::size_t soft = unlimited;  // Beyond this, cache is used or released before growing.
  std::size_t hard = unlimited;  // Never below what is held.
};

class HostPages;
struct Page;

// What becomes of a request that does not fit the device.
struct Overflow {
  enum class Mode : std::uint8_t {
    closed,
    one_request,  // Host pages may back it, as the last step before it fails.
    moving,       // The job is known not to fit, so other pages make way at once.
  };

  Mode mode = Mode::closed;
  std::size_t limit = 0;
  std::size_t margin = 0;      // Of free device memory, which the heap leaves alone.
  HostPages* pages = nullptr;  // Null unless spilling is on.
  // During a move, it is offered each device page that is to be released. True if it has taken it.
  std::function<bool(Page&)> adopt;
};

// When an arena's pages go to the host.
enum class Spill : std::uint8_t { as_needed, first, never };

// What a heap has once for all its arenas.
struct HeapWide {
  // What it may still take of a device that has this much free.
  [[nodiscard]] std::size_t device_room(std::size_t free) const {
    return std::min(minus_or_zero(free, overflow.margin),
                    minus_or_zero(limits.hard, stats.held.all.current()));
  }

  Stats stats;
  Bounds limits;
  Overflow overflow;
  // What other processes last said that they could give, and the heap's clock at the time.
  std::size_t cached_elsewhere = 0;
  Tick heard_at = 0;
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
    grow(zone, bytes);
    heap_.stats.held.add(zone, bytes);
    heap_.stats.pieces.add(zone, 1);
    heap_.observers.tell({.change = Change::held, .bytes = heap_.stats.held.all.current()});
  }

  void remove_held(Zone zone, std::size_t bytes) {
    shrink(zone, bytes);
    heap_.stats.held.remove(zone, bytes);
    heap_.stats.pieces.remove(zone, 1);
    heap_.observers.tell({.change = Change::held, .bytes = heap_.stats.held.all.current()});
  }

  void add_spilled(Zone zone, std::size_t bytes) {
    grow(zone, bytes);
    spilled_ += bytes;
    heap_.stats.spilled.add(bytes);
    heap_.observers.tell({.change = Change::spilled, .bytes = heap_.stats.spilled.current()});
  }

  void remove_spilled(Zone zone, std::size_t bytes) {
    shrink(zone, bytes);
    spilled_ -= bytes;
    heap_.stats.spilled.remove(bytes);
    heap_.observers.tell({.change = Change::spilled, .bytes = heap_.stats.spilled.current()});
  }

  void note_release() { peak = std::min(peak, held_); }

  void tell(Change change, Span span = {}, Zone zone = Zone::large) const {
    heap_.observers.tell({change, span, zone, pool_});
  }

  [[nodiscard]] PoolId pool() const { return pool_; }
  [[nodiscard]] std::vector<Streams*> devices() const { return heap_.devices(); }
  [[nodiscard]] Counts& counts() const { return heap_.stats.counts; }
  [[nodiscard]] std::size_t held() const { return held_; }  // Its host pages too.
  [[nodiscard]] Holding holding(Zone zone) const { return holding_[zone]; }
  [[nodiscard]] std::size_t spilled() const { return spilled_; }
  [[nodiscard]] const Overflow& overflow() const { return heap_.overflow; }
  [[nodiscard]] Overflow::Mode overflow_mode() const {
    return spill == Spill::never ? Overflow::Mode::closed : heap_.overflow.mode;
  }
  // By how much it may grow in host pages just now.
  [[nodiscard]] std::size_t host_room() const {
    if (overflow_mode() != Overflow::Mode::one_request) return 0;
    return minus_or_zero(heap_.overflow.limit, heap_.stats.spilled.current());
  }
  // The same on a device that has this much free.
  [[nodiscard]] std::size_t device_room(std::size_t free) const { return heap_.device_room(free); }
  [[nodiscard]] std::size_t cached_elsewhere(Tick since) const {
    return heap_.heard_at >= since ? heap_.cached_elsewhere : 0;
  }
  [[nodiscard]] std::size_t cached() const { return minus_or_zero(held_, active); }
  [[nodiscard]] bool pinned() const { return pin != Pin::none; }

  // What the heap's limits leave for this arena.
  [[nodiscard]] Bounds limits() const {
    const std::size_t others = heap_.stats.held.all.current() - (held_ - spilled_);
    const auto share_of = [&](std::size_t limit) {
      const std::size_t own = minus_or_zero(limit, others);
      return own + std::min(spilled_ + host_room(), unlimited - own);
    };
    return {share_of(heap_.limits.soft), share_of(heap_.limits.hard)};
  }

  std::size_t allocated = 0;
  std::size_t active = 0;
  std::size_t awaited = 0;  // Pending, with no hold: events will free it.
  std::size_t peak = 0;  // Of allocated bytes since memory was last given back. It steers growth.
  Pin pin = Pin::none;
  Spill spill = Spill::never;

 private:
  void grow(Zone zone, std::size_t bytes) {
    held_ += bytes;
    holding_[zone].bytes += bytes;
    ++holding_[zone].growths;
  }
  void shrink(Zone zone, std::size_t bytes) {
    held_ -= bytes;
    holding_[zone].bytes -= bytes;
  }

  const PoolId pool_;
  HeapWide& heap_;
  std::size_t held_ = 0;
  std::size_t spilled_ = 0;
  PerZone<Holding> holding_;
};

}  // namespace snug
