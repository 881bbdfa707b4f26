#pragma once

#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "api/handle.hpp"
#include "backend/sim/sim_backend.hpp"

namespace snug::model {

// Addresses, and the physical memory behind them.
struct Region : Span {
  std::vector<sim::Extent> extents;
};

struct Buffer : Region {
  int device = 0;
  Kind kind = Kind::device;
  PoolId pool = no_pool;
  std::uint64_t lane = 0;  // The number of the stream that it was allocated on.
  bool used = false;       // On that stream.
  bool may_sleep = false;
  bool asleep = false;
  bool stays_on_device = false;
  bool exposed = false;            // Another library has a way to its pages.
  std::optional<std::byte> stamp;  // Its first and its last byte, and a few between.

  [[nodiscard]] void* pointer() const { return to_pointer(address); }
};

// The program's own records, which owe nothing to the allocator's.
class Ledger {
 public:
  Ledger(sim::SimBackend& machine, Handles& handles) : machine_(machine), handles_(handles) {}

  [[nodiscard]] const std::vector<Buffer>& buffers() const { return buffers_; }
  Buffer* find(Address address);
  Region region(Span span);

  // Requires that it shares no byte of memory with a live buffer.
  Buffer& add(Buffer buffer);
  void remove(Address address);
  void stamp(Buffer& buffer, std::byte value);

  void forget_sleepers_contents();
  void sleep();
  void wake();
  // A sleep that failed may have put the contents into new pages.
  void find_new_pages();
  // Finds each buffer's new pages. Requires that its contents are there, and that it still has each
  // extent that `is_fixed`.
  void follow_moves(const std::function<bool(const Buffer&, const sim::Extent&)>& is_fixed);
  std::size_t host_bytes(const Buffer& buffer);
  // Sleep and wake, even if they fail, count in peaks and totals in ways of their own.
  void forget_history() { history_ = false; }
  void reset_history();

  // Has the allocator walk its structures, and compares its statistics with these records and with
  // the driver's. `saved` bytes of pinned memory are live for sleeping pools.
  void check(std::size_t saved);

 private:
  struct Totals {
    PerZone<std::size_t> live;
    std::size_t count = 0;
    std::size_t peak = 0;
    std::size_t added = 0;
    std::size_t allocations = 0;
    std::size_t frees = 0;

    [[nodiscard]] std::size_t all() const { return live[Zone::small] + live[Zone::large]; }
  };

  void enter(Buffer& buffer);
  void leave(const Buffer& buffer);
  void check_contents(const Buffer& buffer);
  // Returns how much more is live than we know of.
  std::size_t check_heap(LockedHeap& heap, bool exact);

  sim::SimBackend& machine_;
  Handles& handles_;
  std::vector<Buffer> buffers_;
  std::map<std::pair<PageHandle, std::size_t>, std::size_t> bytes_;  // Page and begin, to end.
  std::map<std::pair<int, Kind>, Totals> totals_;
  bool history_ = true;
};

}  // namespace snug::model
