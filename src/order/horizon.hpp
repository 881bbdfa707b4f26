#pragma once

#include "order/stream_order.hpp"

namespace snug {

// While it lives, the events that are recorded prove no free after a tick. It is for a background
// thread, whose event may come between a temporary's free and the launch that reads it. The heap
// must stay locked, and meet no new stream.
class Horizon {
 public:
  Horizon(StreamOrder& order, Tick tick) : order_(order) { set(tick); }
  ~Horizon() { set(~Tick{0}); }
  Horizon(const Horizon&) = delete;
  Horizon& operator=(const Horizon&) = delete;

 private:
  void set(Tick tick) const {
    for (const auto& slot : order_.streams.slots()) {
      if (slot.timeline) slot.timeline->set_horizon(tick);
    }
  }

  StreamOrder& order_;
};

}  // namespace snug
