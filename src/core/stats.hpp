#pragma once

#include <algorithm>
#include <bit>
#include <functional>
#include <utility>

#include "core/block.hpp"

namespace snug {

// A number, mostly of bytes, with its peak and the totals that went in and out. It is kept as its
// distance below the peak, so that a change is one subtraction and a test of the sign.
class Counter {
 public:
  // What it has done since some time.
  struct Recent {
    std::uint64_t peak = 0;
    bool has_risen = false;

    void merge(Recent other) {
      peak = std::max(peak, other.peak);
      has_risen |= other.has_risen;
    }
  };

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
  void raise_peak(std::uint64_t peak) {
    if (peak <= peak_) return;
    headroom_ += static_cast<std::int64_t>(peak - peak_);
    peak_ = peak;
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
//
// A zone's peak has two readers, who each start it anew at their own times: the program, and the
// caller of `take_recent`. Whichever does so puts the peak aside for the other.
class ZonedCounter {
 public:
  void add(Zone zone, std::size_t bytes) {
    all.add(bytes);
    by_zone[zone].add(bytes);
  }
  void remove(Zone zone, std::size_t bytes) {
    all.remove(bytes);
    by_zone[zone].remove(bytes);
  }

  // With the peak that the program is shown.
  [[nodiscard]] Counter of(Zone zone) const {
    Counter counter = by_zone[zone];
    counter.raise_peak(aside_[zone].shown_peak);
    return counter;
  }

  // Since the last call.
  Counter::Recent take_recent(Zone zone) {
    Counter& counter = by_zone[zone];
    const Aside old = std::exchange(aside_[zone], {of(zone).peak(), 0, counter.added()});
    const Counter::Recent recent{std::max(old.recent_peak, counter.peak()),
                                 old.added != counter.added()};
    counter.reset_peak();
    return recent;
  }

  void reset_peaks() {
    all.reset_peak();
    for (const Zone zone : zones) {
      Aside& aside = aside_[zone];
      aside = {0, std::max(aside.recent_peak, by_zone[zone].peak()), aside.added};
      by_zone[zone].reset_peak();
    }
  }
  void reset_totals() {
    all.reset_totals();
    for (const Zone zone : zones) {
      aside_[zone].added -= by_zone[zone].added();  // Only the difference counts, so it may wrap.
      by_zone[zone].reset_totals();
    }
  }

  Counter all;
  PerZone<Counter> by_zone;

 private:
  struct Aside {
    std::uint64_t shown_peak = 0;
    std::uint64_t recent_peak = 0;
    std::uint64_t added = 0;  // As of `take_recent`.
  };

  PerZone<Aside> aside_;
};

// What one zone of an arena holds, its host pages too.
struct Holding {
  std::size_t bytes = 0;
  std::uint64_t growths = 0;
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

  Counts operator+(const Counts& other) const {
    using Words = std::array<std::uint64_t, sizeof(Counts) / sizeof(std::uint64_t)>;
    auto sum = std::bit_cast<Words>(*this);
    std::ranges::transform(sum, std::bit_cast<Words>(other), sum.begin(), std::plus());
    return std::bit_cast<Counts>(sum);
  }
};

// What no reset of the statistics takes away.
struct WholeRun {
  std::uint64_t peak_live = 0;
  std::uint64_t peak_held = 0;
  std::uint64_t peak_spilled = 0;
  Counts counts;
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

  [[nodiscard]] WholeRun whole_run() const {
    return {std::max(earlier_.peak_live, live.all.peak()),
            std::max(earlier_.peak_held, held.all.peak()),
            std::max(earlier_.peak_spilled, spilled.peak()), earlier_.counts + counts};
  }

  void reset_peaks() {
    const WholeRun whole = whole_run();
    earlier_ = {whole.peak_live, whole.peak_held, whole.peak_spilled, earlier_.counts};
    spilled.reset_peak();
    for (ZonedCounter* counter : zoned()) counter->reset_peaks();
  }
  void reset_totals() {
    spilled.reset_totals();
    for (ZonedCounter* counter : zoned()) counter->reset_totals();
    earlier_.counts = earlier_.counts + std::exchange(counts, {});
  }

 private:
  std::array<ZonedCounter*, 6> zoned() {
    return {&live, &allocated, &active, &held, &buffers, &pieces};
  }

  WholeRun earlier_;  // As of the last resets.
};

}  // namespace snug
