#pragma once

#include "heap/collector.hpp"
#include "heap/pacer.hpp"

namespace snug {

// The miss path: finds memory when no free block fits, with more and more effort.
class Supplier {
 public:
  Supplier(StreamOrder& order, Arenas& arenas, Collector& collector, Pacer& pacer)
      : order_(order), arenas_(arenas), collector_(collector), pacer_(pacer) {}

  // As Heap::allocate.
  Block* supply(Arena& arena, const Need& need, const Stream& stream,
                std::shared_ptr<Event>* pause);
  // The driver's reason for the last failure, if it gave one.
  [[nodiscard]] const std::string& refusal() const { return refusal_; }

 private:
  Block* attempt(Arena& arena, const Need& need, Effort effort);
  void ask_before_growing(const Arena& arena, const Need& need, const Stream& stream);

  StreamOrder& order_;
  Arenas& arenas_;
  Collector& collector_;
  Pacer& pacer_;
  std::string refusal_;
};

}  // namespace snug
