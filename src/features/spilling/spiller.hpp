#pragma once

#include "features/spilling/calm.hpp"
#include "features/spilling/plan.hpp"
#include "features/spilling/standstill.hpp"
#include "features/spilling/streaming.hpp"

namespace snug::spilling {

// What all heaps of an allocator have to know of the program's work.
struct Outlook {
  // Gives the reason why launches must not move pages, or null. It takes no lock.
  using Obstacle = const char* (*)();

  [[nodiscard]] const char* obstacle() const {
    const Obstacle find = find_obstacle;
    return find != nullptr ? find() : nullptr;
  }

  std::atomic<Time> launches = 0;
  std::atomic<bool> watched = false;  // Every launch passes the gate.
  std::atomic<Obstacle> find_obstacle = nullptr;
  std::function<bool()> is_recording;
  std::function<void()> on_first_spill;
};

// Spilling on one device. Apart from the atomic flags, all is under the heap's lock.
class Spiller {
 public:
  // What a launch needs before it is queued.
  enum class Need : std::uint8_t { nothing, move, trial, come_back };

  // Fails, naming the cause, unless the heap can spill.
  Spiller(const HeapLock& heap, const Settings& settings, const Outlook& outlook);

  // Lets one attempt use host pages.
  bool overflow(const Demand& demand);
  Need note(const Launch& launch);

  // These need a standstill that holds. They wait for queued work if there is anything to move.
  void fetch(Standstill& still, const Launch& launch, bool asked);
  bool make_way(Standstill& still, std::size_t bytes);
  void come_back(Standstill& still);
  // Maps what a failed move has left unmapped.
  void mend();

  [[nodiscard]] Streaming::Trial trial() const { return trial_; }
  void note_trial(const Streaming::Trial& trial, Streaming::Duration took) {
    streaming_.note_trial(trial, took);
  }
  // Whether launches move its pages.
  [[nodiscard]] bool moves_pages() const;
  [[nodiscard]] bool is_looking() const { return looking_.load(std::memory_order_relaxed); }
  [[nodiscard]] bool is_torn() const { return torn_; }
  void close() { relocator_.close(); }

  LockedHeap& owner;

 private:
  void check_host_pages();
  void after_allocation(Block* block);
  void update(bool calmed = false);
  void announce();
  Need need_of(const Launch& launch, const Uses::Named& named);
  bool may_come_back(const Uses::Named& named);
  bool has_room_again();
  std::size_t device_room();
  bool shed(Standstill& still);
  bool carry_out(Standstill& still, const Survey& survey, const Plan& plan);

  Heap& heap_;
  const TrackedMemory& memory_;
  const Outlook& outlook_;
  const bool debug_;
  Uses uses_{heap_};
  Relocator relocator_;
  Streaming streaming_;
  Calm calm_;
  std::atomic<bool> looking_ = false;
  std::atomic<bool> torn_ = false;
  bool announced_ = false;
  bool obstacle_told_ = false;
  // Of the last launch.
  Time round_ = 0;
  bool growing_ = false;
  Streaming::Trial trial_;
  // As things were when last asked.
  std::size_t capacity_ = 0;
  Time capacity_at_ = 0;
  Time longest_rest_ = 0;
  Time surveyed_at_ = 0;
  std::size_t cached_when_shed_ = 0;
};

}  // namespace snug::spilling
