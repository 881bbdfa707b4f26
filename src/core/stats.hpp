#pragma once

#include "core/block.hpp"

namespace snug {

// A number, mostly of bytes, with its peak and the totals that went in and out. It is kept as its
// distance below the peak, so that a change is one subtraction and a test of the sign.
class Counter {
 public:
  void add(std::size_t bytes) {
    added_ += bytes;
    headroom_ -= static_cast<std::int64_t>(bytes);
    if (headroom_ < 0) [[unlikely]] {
      peak_ = current();
      headroom_ = 0;
    }
  }
  void remove(std::size_t bytes) { headroom_ += static_cast<std::int64_t>(bytes); }

  void reset_peak() {
    peak_ = current();
    headroom_ = 0;
  }
  void reset_totals() {
    added_ = 0;
    base_ = current();
  }

  [[nodiscard]] std::uint64_t current() const {
    return peak_ - static_cast<std::uint64_t>(headroom_);
  }
  [[nodiscard]] std::uint64_t peak() const { return peak_; }
  [[nodiscard]] std::uint64_t added() const { return added_; }
  [[nodiscard]] std::uint64_t removed() const { return base_ + added_ - current(); }

 private:
  std::int64_t headroom_ = 0;
  std::uint64_t added_ = 0;
  std::uint64_t peak_ = 0;
  std::uint64_t base_ = 0;  // The number at the last reset of the totals.
};

// The peak of a sum is not the sum of peaks, so the whole is counted beside its parts.
struct ZonedCounter {
  Counter all;
  PerZone<Counter> by_zone;

  void add(Zone zone, std::size_t bytes) {
    all.add(bytes);
    by_zone[zone].add(bytes);
  }
  void remove(Zone zone, std::size_t bytes) {
    all.remove(bytes);
    by_zone[zone].remove(bytes);
  }
};

struct Counts {
  std::uint64_t allocations = 0;
  std::uint64_t frees = 0;
  std::uint64_t out_of_memory = 0;
  std::uint64_t shortages = 0;
  std::uint64_t driver_calls = 0;  // On addresses and pages.
  std::uint64_t event_calls = 0;
  std::uint64_t loans = 0;
  std::uint64_t moves = 0;     // Batches of pages, between the device and the host.
  std::uint64_t moved_in = 0;  // Bytes copied.
  std::uint64_t moved_out = 0;
  std::uint64_t moves_timed_out = 0;
};

struct Stats {
  ZonedCounter live;       // As requested.
  ZonedCounter allocated;  // Live, rounded up to whole blocks.
  ZonedCounter active;     // Allocated and pending.
  ZonedCounter held;
  Counter spilled;       // Host memory that backs device addresses. It is not among `held`.
  ZonedCounter buffers;  // How many are live.
  ZonedCounter pieces;   // How many pages or driver allocations are held.
  Counts counts;

  [[nodiscard]] std::size_t pending() const {
    return active.all.current() - allocated.all.current();
  }
  [[nodiscard]] std::size_t backed() const { return held.all.current() + spilled.current(); }
  [[nodiscard]] std::size_t cached() const { return backed() - active.all.current(); }
  // Cached and pending.
  [[nodiscard]] std::size_t kept() const { return backed() - allocated.all.current(); }

  void reset_peaks() { for_each_counter(&Counter::reset_peak); }
  void reset_totals() {
    for_each_counter(&Counter::reset_totals);
    counts = {};
  }

 private:
  void for_each_counter(void (Counter::*apply)()) {
    (spilled.*apply)();
    for (ZonedCounter* counter : {&live, &allocated, &active, &held, &buffers, &pieces}) {
      (counter->all.*apply)();
      for (const Zone zone : zones) (counter->by_zone[zone].*apply)();
    }
  }
};

}  // namespace snug
