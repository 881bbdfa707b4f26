#pragma once

#include "features/instance.hpp"
#include "trace/simulated_kernels.hpp"
#include "trace/trace.hpp"

namespace snug {

// Tells an allocator that spills of a trace's launches, as the driver hooks would. On a simulated
// device it queues their kernels too.
class Launcher {
 public:
  Launcher(const Trace& trace, Instance& runtime);

  void note_buffer(std::uint32_t slot, Span buffer) { buffers_[slot] = buffer; }
  // False if no further launch comes after just so many events.
  bool launch_next(std::size_t played);
  // Null on a real device.
  [[nodiscard]] SimulatedKernels* kernels() { return kernels_ ? &*kernels_ : nullptr; }

 private:
  const Trace& trace_;
  spilling::Spilling& spilling_;
  decltype(Trace::launches)::const_iterator next_;
  decltype(Trace::launched_slots)::const_iterator next_slot_;
  std::vector<Span> buffers_;  // By slot.
  std::vector<Address> words_;
  std::optional<SimulatedKernels> kernels_;
};

}  // namespace snug
