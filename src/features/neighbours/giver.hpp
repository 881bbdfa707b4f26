#pragma once

#include "features/neighbours/protocol.hpp"
#include "features/neighbours/reluctance.hpp"
#include "features/neighbours/turns.hpp"
#include "features/spilling/spilling.hpp"

namespace snug::neighbours {

// Gives one device's memory to neighbours, on a thread of its own. No call but `stop` waits.
class Giver {
 public:
  Giver(Runtime& runtime, spilling::Spilling& spilling, int index)
      : runtime_(runtime), spilling_(spilling), index_(index) {}

  // `all` is what could go. These two and `watch_launches` are for one thread.
  Offer offer(const Offer& all, bool is_crowded);
  void promise(const Question& question, const Offer& offer);
  Clock::duration watch_launches();

  // The program is at work, though it launches nothing.
  void note_activity() { ++other_activity_; }

  [[nodiscard]] std::uint64_t given() const { return given_; }
  // The most that the device's heap held when it gave.
  [[nodiscard]] std::size_t claim() const { return claim_; }

  bool stop(std::optional<seconds> patience) { return worker_.stop(patience); }

  Reluctance reluctance;

 private:
  struct Wish {
    std::size_t bytes = 0;
    bool cache = false;  // Even if the process is working.
    bool live = false;   // If it is idle.
    bool live_at_any_time = false;
    unsigned serial = 0;
  };
  struct Gift {
    std::size_t bytes = 0;
    bool waits = false;    // More may go soon.
    bool held_up = false;  // The program had to wait for a move, so it was not idle after all.
    bool is_live = false;
  };

  std::uint64_t activity();
  void work();
  // False if nothing has gone.
  bool grant_wishes(bool asked);
  void watch_turns();
  Gift give(const Wish& wish);
  void note_claim(std::size_t held) { claim_ = std::max<std::size_t>(claim_, held); }

  Runtime& runtime_;
  spilling::Spilling& spilling_;
  const int index_;
  std::atomic<std::uint64_t> other_activity_ = 0;
  std::atomic<std::uint64_t> given_ = 0;
  std::atomic<std::size_t> claim_ = 0;
  Turns turns_;       // The thread's own.
  std::mutex mutex_;  // Guards the wish, and is held for nothing else.
  Wish wish_;
  Worker worker_{[this] { work(); }};
};

}  // namespace snug::neighbours
