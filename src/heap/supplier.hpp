#pragma once

#include "heap/collector.hpp"
#include "heap/pacer.hpp"

namespace snug {

// False if the driver had no memory for `ask`. Its words are then in `refusal`.
template <typename Ask>
bool granted(const Ask& ask, std::string& refusal) {
  try {
    ask();
    return true;
  } catch (const Failure& failure) {
    if (failure.cause() != Cause::out_of_memory) throw;
    refusal = failure.what();
    return false;
  }
}

// The miss path: finds memory when no free block fits, with more and more effort.
class Supplier {
 public:
  Supplier(StreamOrder& order, Arenas& arenas, Collector& collector, Pacer& pacer)
      : order_(order), arenas_(arenas), collector_(collector), pacer_(pacer) {}

  // As Heap::allocate.
  Block* supply(Arena& arena, const Need& need, const Stream& stream, std::string& refusal,
                std::shared_ptr<Event>* pause);

 private:
  Block* take_or_pause(Arena& arena, const Need& need, Patience patience, std::string& refusal,
                       std::shared_ptr<Event>& pause);
  bool takes_a_thorough_look(const Arena& arena);
  Patience ask_before_growing(const Arena& arena, const Need& need, const Stream& stream);

  StreamOrder& order_;
  Arenas& arenas_;
  Collector& collector_;
  Pacer& pacer_;
  std::size_t quick_looks_ = 0;  // Since the last thorough one.
};

}  // namespace snug
