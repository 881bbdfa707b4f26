// The one stream of events that a heap sends to all who watch it.
#pragma once

#include <functional>
#include <utility>

#include "base/span.hpp"
#include "core/launch.hpp"
#include "core/request.hpp"

namespace snug {

enum class Change : std::uint8_t {
  // What becomes of memory. The public API shows these.
  allocated,
  freed,
  cached,
  mapped,
  unmapped,
  segment_added,
  segment_removed,

  used,     // A further stream uses the block.
  held,     // `bytes` is the heap's new total.
  spilled,  // `bytes` is the heap's new total.
  moved,    // One batch has copied `bytes` to the device, and `bytes_out` to the host.
  touched,  // The next launch names the block.
  launched,
  trimmed,  // The program has asked to keep at most `bytes` cached.
  refused,  // The request fails, with `bytes` free on the device.
  pool_opened,
  pool_captured,
  pool_released,
  pool_slept,
  pool_emptying,  // Its pages are about to be moved out.
  pool_woke,
  closing,
};

struct HeapEvent {
  Change change = Change::allocated;
  Span span;
  Zone zone = Zone::large;
  PoolId pool = no_pool;
  const Block* block = nullptr;  // For a buffer.
  Request request;               // Of `freed` and `used`, only the stream.
  std::size_t bytes = 0;
  std::size_t bytes_out = 0;
  const Launch* launch = nullptr;
};

// Runs in the middle of a change to the heap, so it may neither throw nor change the heap.
using Observer = std::function<void(const HeapEvent&)>;

class Observers {
 public:
  using Key = std::pair<Address, Address>;

  void add(Key key, Observer observer) { all_.emplace_back(key, std::move(observer)); }
  // False if there was none.
  bool remove(Key key) {
    return std::erase_if(all_, [&](const auto& each) { return each.first == key; }) > 0;
  }

  [[nodiscard]] bool any() const { return !all_.empty(); }
  void tell(const HeapEvent& event) const {
    for (const auto& [key, observer] : all_) observer(event);
  }

 private:
  std::vector<std::pair<Key, Observer>> all_;
};

}  // namespace snug
