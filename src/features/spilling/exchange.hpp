#pragma once

#include "features/spilling/plan.hpp"
#include "features/spilling/standstill.hpp"

namespace snug::spilling {

// Carries out plans for one heap, in a standstill that holds it.
class Exchange {
 public:
  struct Outcome {
    std::size_t fetched = 0;
    std::chrono::nanoseconds took{};
    bool is_stuck = false;  // Neither side had memory for a page of the other.
  };

  Exchange(Heap& heap, LockedHeap& owner, WorkGate& gate)
      : heap_(heap),
        streams_(owner.device().streams()),
        relocator_(heap, owner.memory(), owner.device()),
        torn_(gate) {}

  // Waits for queued work if there is anything to move. Empty if nothing has.
  std::optional<Outcome> carry_out(Standstill& still, const Survey& survey, const Plan& plan);
  // Waits for queued work, and makes all free memory idle. False if that takes too long.
  bool settle(Standstill& still);

  // Whether a failed move has left addresses unmapped, or pages on their way. This needs no lock.
  [[nodiscard]] bool is_torn() const { return static_cast<bool>(torn_); }
  void mend();
  void close() { relocator_.close(); }

 private:
  void release(const Plan& plan);

  Heap& heap_;
  Streams& streams_;
  Relocator relocator_;
  WorkGate::Concern torn_;
};

}  // namespace snug::spilling
