#pragma once

#include "features/neighbours/protocol.hpp"
#include "features/neighbours/tuning.hpp"
#include "runtime/runtime.hpp"

namespace snug::neighbours {

// An allocator's figures on one device. It waits for no lock and calls no driver, so a heap that is
// busy keeps its last figures. Not thread-safe.
class Reporter {
 public:
  Reporter(Runtime& runtime, int index, std::string_view identity);

  // The offer is all that could go, before anybody has been asked whether it should.
  const Answer& look();
  // Its first part. False if the figures are old.
  bool look_at_heaps();
  void sample();
  // Whether the job does not fit, as of the last look.
  [[nodiscard]] bool is_crowded() const { return is_crowded_; }

 private:
  void look_outside();

  Runtime& runtime_;
  const int index_;
  Answer answer_;
  Clock::time_point looked_at_ = Clock::now();
  bool is_crowded_ = false;
};

}  // namespace snug::neighbours
