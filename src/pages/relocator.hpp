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
  // No work may be queued, nor come. It takes each list in order, as far as there is memory on the
  // other side. A page is copied before its mapping changes, so no failure loses a byte.
  void run(const Moves& moves);
  void close();

 private:
  // A page on its way.
  struct Flight {
    const Move* move = nullptr;  // Only until `run` ends.
    Location to = Location::host;
    std::size_t size = 0;
    std::optional<PageHandle> fresh;
    Window window;  // On a fresh device page.
    std::unique_ptr<Event> copied;
  };

  void pump(const Moves& moves);
  bool start(const Move& move, Location to);
  void land(const Moves& moves);
  void abandon_flights();

  HeapWide& heap_;
  Memory& memory_;
  Device& device_;
  std::vector<StreamHandle> streams_;  // One for each direction.
  unsigned resets_ = 0;                // Of the device, when they were made.
  std::list<Flight> flights_;          // Oldest first.
  std::size_t room_ = 0;               // On the device.
};

}  // namespace snug
