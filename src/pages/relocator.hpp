#pragma once

#include <list>

#include "order/timeline.hpp"
#include "pages/host_pages.hpp"
#include "pages/page_store.hpp"

namespace snug {

// A run of pages that is to lie on the other side of the link, as one page.
struct Move : Span {
  PageStore* store = nullptr;
  std::vector<Span> contents;  // The parts that must be copied.
};

struct Moves {
  std::vector<Move> out;
  std::vector<Move> in;
  std::function<void()> release_free;        // Comes first, and makes room too.
  std::function<bool(Address view)> needed;  // As in PageStore::replace.
};

// Moves pages between the device and the host, at unchanged addresses. Copies run both ways at
// once, and the driver's calls on one page are hidden behind the copies of the next.
class Relocator {
 public:
  Relocator(HeapWide& heap, Memory& memory, Device& device)
      : heap_(heap), memory_(memory), device_(device) {}

  // Makes the streams, which may take device memory.
  void prepare();
  // No work may be queued, nor come. It moves as much as the other side has memory for.
  // A page is copied before its mapping changes, so no failure loses a byte.
  void run(const Moves& moves);
  // Whether a failed run has kept memory that is under no page, and so in no statistic.
  [[nodiscard]] bool has_leftovers() const { return !flights_.empty() || !spares_.empty(); }
  // Gives that back first, since mapping takes some memory. `map` runs even if that fails.
  void clear_up_and(const std::function<void()>& map);
  // How many pages the last `run` has begun to remap.
  [[nodiscard]] std::size_t landed() const { return landed_; }
  void close();

 private:
  // A page on its way.
  struct Flight {
    const Move* move = nullptr;  // Only until `run` ends.
    Location to = Location::host;
    std::optional<Backing> fresh;
    std::unique_ptr<Event> copied;
  };

  void clear_up();
  void pump(const Moves& moves);
  bool adopt(Page& page);
  bool start_one_in();
  bool start(const Move& move, Location to);
  void land(const Moves& moves);

  HeapWide& heap_;
  Memory& memory_;
  Device& device_;
  std::vector<StreamHandle> streams_;  // One for each direction.
  unsigned resets_ = 0;                // Of the device, when they were made.
  std::list<Flight> flights_;          // Oldest first.
  std::list<const Move*> waiting_;     // To come in.
  // Device memory passes from page to page. On a full device, the driver takes as long to release
  // it and make it anew as a copy does.
  std::vector<Backing> spares_;
  std::map<std::size_t, std::size_t> unmatched_;  // By size, how many of the waiting have no spare.
  std::size_t landed_ = 0;
  std::size_t room_ = 0;  // On the device.
};

}  // namespace snug
