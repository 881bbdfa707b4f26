#pragma once

#include "backend/backend.hpp"
#include "base/units.hpp"
#include "core/mark.hpp"

namespace snug {

inline constexpr std::size_t min_alignment = 512;
inline constexpr std::size_t max_alignment = gib;

// Small blocks get address ranges of their own, so that they do not pin big pages.
enum class Zone : std::uint8_t { small, large };
inline constexpr std::array zones{Zone::small, Zone::large};

constexpr Zone zone_of(std::size_t size) {
  return size <= mib ? Zone::small : Zone::large;
}

template <typename T>
struct PerZone {
  std::array<T, zones.size()> values{};

  T& operator[](Zone zone) { return values[static_cast<std::size_t>(zone)]; }
  const T& operator[](Zone zone) const { return values[static_cast<std::size_t>(zone)]; }
};

enum class BlockState : std::uint8_t {
  live,
  pending,  // Freed, and waiting for streams other than the one it was freed on.
  free,     // Backed by pages.
  gap,      // Not backed.
  lent,     // Part of a loan.
};

struct Arena;

// Blocks tile each reserved range, or each plain allocation.
struct Block {
  Address address = 0;
  std::size_t size = 0;
  Block* before = nullptr;  // Neighbours by address, within one range.
  Block* after = nullptr;
  Block* next = nullptr;  // In a free list, a chain of the live table, or the spare nodes.
  Block* previous = nullptr;
  // Of a free block: this many bytes at its end are idle, whatever its mark.
  std::size_t clean = 0;
  std::size_t requested = 0;
  Arena* arena = nullptr;               // Of a live or a pending block.
  StreamId stream = default_stream_id;  // Of a live block: the one it was allocated on.
  // With `timeline`, the mark. A live block keeps the one that its memory came with.
  Tick tick = 0;
  TimelineId timeline = idle_timeline;
  bool needs_idle : 1 = false;  // Is used outside the order of any one stream.
  bool shared : 1 = false;      // Has further users.
  bool per_thread : 1 = false;  // Allocated on some thread's default stream.
  bool recyclable : 1 = false;  // Allocated on a stream whose id a later one may get.
  bool loan : 1 = false;        // Lies in an alias, not in a range. Its parts hang from `after`.
  bool hooked : 1 = false;      // Was asked of the driver, and served by the hooks.
  bool descends : 1 = false;    // Is in use, among blocks that were placed from the top down.
  mutable bool watched : 1 = false;  // By a PerchWatch, until it is freed.
  BlockState state = BlockState::gap;
  Zone zone = Zone::large;
  bool examined = false;  // Of an idle block: has been looked at for whole pages since it changed.

  [[nodiscard]] Address end() const { return address + size; }
  [[nodiscard]] Mark mark() const { return {tick, timeline}; }
  void set_mark(Mark mark) {
    tick = mark.tick;
    timeline = mark.timeline;
  }
  [[nodiscard]] bool free_for(TimelineId user) const {
    return state == BlockState::free && mark().usable_on(user);
  }
};

// What the heap is looking for.
struct Need {
  std::size_t size = 0;  // A multiple of min_alignment.
  std::size_t alignment = min_alignment;
  Zone zone = Zone::large;
  TimelineId timeline = idle_timeline;  // Idle if only idle memory will do.
  StreamId owner = default_stream_id;   // Any stream in that case.
  bool for_host = false;

  // Holds the need wherever it lies.
  [[nodiscard]] std::size_t padded_size() const { return size + alignment - min_alignment; }
};

}  // namespace snug
