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

  // False if the driver had no memory for `ask`.
  template <typename Ask>
  bool granted(const Ask& ask) {
    try {
      ask();
      return true;
    } catch (const Failure& failure) {
      if (failure.cause() != Cause::out_of_memory) throw;
      refusal = failure.what();
      return false;
    }
  }

  std::string refusal;  // The driver's words, if it refused the last request.

 private:
  Block* attempt(Arena& arena, const Need& need, Effort effort);
  void ask_before_growing(const Arena& arena, const Need& need, const Stream& stream);

  StreamOrder& order_;
  Arenas& arenas_;
  Collector& collector_;
  Pacer& pacer_;
};

}  // namespace snug
