#pragma once

#include "backend/sim/sim_backend.hpp"
#include "core/launch.hpp"

namespace snug {

// Stands in for a recorded job's kernels. All go to the default stream, since a recording does not
// say which stream each had.
class SimulatedKernels {
 public:
  explicit SimulatedKernels(sim::SimDevice& device) : device_(device), streams_(device.streams()) {}
  ~SimulatedKernels() {
    report_on_failure([&] {
      streams_.finish(nullptr);
      streams_.destroy_event(pace_);
      streams_.destroy_event(latest_);
    });
  }
  SimulatedKernels(const SimulatedKernels&) = delete;
  SimulatedKernels& operator=(const SimulatedKernels&) = delete;

  void queue(Launch::Kind kind, Span buffer) {
    if (++queued_ % lead == 0) {
      streams_.wait(pace_);
      streams_.record(pace_, nullptr);
    }
    device_.launch(nullptr, buffer.address, buffer.size,
                   kind == Launch::Kind::transfer ? 1 : passes_of_a_kernel);
  }

  // Before a free on that stream, which must come after the kernels that use the buffer.
  void order_before(StreamHandle stream) {
    if (stream == nullptr) return;
    streams_.record(latest_, nullptr);
    streams_.order_after(stream, latest_);
  }

  // Waits for all of them, and gives the device's time.
  std::chrono::nanoseconds finish() {
    streams_.synchronize(nullptr);
    return streams_.clock();
  }

 private:
  // A recording does not say which kernels stream their data, so none is taken to.
  static constexpr std::size_t passes_of_a_kernel = 40;
  // As with a driver, whose queue is finite, the host runs ahead by at most twice this many.
  static constexpr std::size_t lead = 128;

  sim::SimDevice& device_;
  sim::SimStreams& streams_;
  const EventHandle pace_ = streams_.create_event();
  const EventHandle latest_ = streams_.create_event();
  std::size_t queued_ = 0;
};

}  // namespace snug
