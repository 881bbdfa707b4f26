#pragma once

#include "features/neighbours/appeal.hpp"
#include "features/neighbours/post.hpp"

namespace snug::neighbours {

// Gets one allocator memory from its neighbours on one device. Thread-safe. Trouble with the
// sockets goes to stderr, and counts as a refusal.
class Petitioner {
 public:
  explicit Petitioner(Post& post) : post_(post) {}

  // Steps of the reclaimer. With `spills`, the process can do without, and so takes only what
  // others can spare, and however little.
  bool ask(const Demand& demand, bool spills, std::size_t beyond = 0);
  // The last one, which may wait for a neighbour's peak to pass.
  bool claim(const Demand& demand);
  // The same for a call of the driver's, but only if the process is owed so much.
  bool claim_for_others(LockedHeap& heap, std::size_t bytes);

  // For a job that has spilled. `take` uses what has come, and returns what still lacks.
  [[nodiscard]] bool is_due() const { return Clock::now() >= due_.load(); }
  void ask_while_spilled(std::size_t lack, const std::function<std::size_t()>& take);
  // After an allocation on a system that never refuses one. The heap stays locked.
  void relieve(Memory& memory, std::size_t untouched);

  std::vector<Neighbour> look_around();

 private:
  // The lack after each round, until it is zero. False if nothing more comes before that.
  bool pursue(Appeal& appeal, std::size_t lack, const std::function<std::size_t()>& review);
  bool pursue(Appeal& appeal, const Demand& demand, std::size_t beyond);
  Appeal appeal(Question::Verb verb, bool partly) {
    return {neighbourhood_, sockets(), verb, partly};
  }
  std::vector<std::string> sockets();
  [[nodiscard]] bool is_owed(std::size_t held, std::size_t lack) const;
  // Each round returns what still lacks.
  bool insist(bool owed, const std::function<std::size_t(Appeal&)>& round,
              const std::function<void()>& pause);
  void note_outcome(bool met);
  template <typename Step>
  bool quietly(const Step& step);

  Post& post_;
  Neighbourhood neighbourhood_;
  std::atomic<Clock::time_point> due_;
  std::atomic<milliseconds> pause_ = milliseconds(0);
  std::atomic<Clock::time_point> waits_again_at_;
  std::atomic<bool> has_complained_ = false;
};

// For a driver's refusal of something that is no buffer. The device may
// not have started. True if anything was given.
bool ask_blindly(Neighbourhood& neighbourhood, std::vector<std::string> sockets, std::size_t bytes,
                 bool partly);

}  // namespace snug::neighbours
