#pragma once

#include "features/spilling/exchange.hpp"
#include "features/spilling/policy.hpp"

namespace snug::spilling {

// What all heaps of an allocator have to know of the program's work.
struct Outlook {
  // Gives the reason why launches must not move pages, or null. It takes no lock.
  using Obstacle = const char* (*)();

  [[nodiscard]] const char* obstacle() const {
    const Obstacle find = find_obstacle;
    return find != nullptr ? find() : nullptr;
  }
  [[nodiscard]] bool is_recording() const { return recording.load(std::memory_order_relaxed); }
  // Threads may lose each other's counts, which only steer.
  void count_launch() {
    launches.store(launches.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }

  const std::atomic<bool>& recording;
  std::atomic<Time> launches = 0;
  std::atomic<bool> watched = false;  // Every launch passes the gate.
  std::atomic<Obstacle> find_obstacle = nullptr;
  std::atomic<void (*)()> look_for_obstacles = nullptr;  // Afresh. Not under a heap's lock.
  std::function<void()> on_first_spill;
};

// Spilling on one device. Apart from the atomic flags, all is under the heap's lock.
class Spiller {
 public:
  // Fails, naming the cause, unless the heap can spill.
  Spiller(const HeapLock& heap, const Settings& settings, const Outlook& outlook, WorkGate& gate);

  // Lets one attempt use host pages.
  bool overflow(const Demand& demand);
  Step note(const Launch& launch);

  // These need a standstill that holds. They wait for queued work if there is anything to move.
  void fetch(Standstill& still, const Launch& launch);
  void make_resident(Standstill& still, std::span<const Address> pointers);
  // `lender` is as in Demand. False if nothing has moved.
  bool make_way(Standstill& still, std::size_t bytes, std::optional<PoolId> lender);
  void come_back(Standstill& still);

  // For neighbours. The first begins to look, until the second, and is false if no page can move.
  bool expect_neighbour();
  void stop_expecting() { expects_neighbour_ = false; }
  void make_way_for_neighbour(Standstill& still, std::size_t bytes);
  struct Need {
    std::size_t lack = 0;   // Of free device memory, for all to come back.
    bool has_room = false;  // For enough to be worth a move.
    bool takes_turns = false;
  };
  Need need();
  // False if nothing has come in.
  bool take_room(Standstill& still, const Launch& launch);
  [[nodiscard]] bool takes_turns() const { return Deadline::clock::now() < takes_turns_until_; }

  // Whether launches move its pages.
  [[nodiscard]] bool moves_pages() const;
  [[nodiscard]] bool is_looking() const { return static_cast<bool>(looking_); }
  // As of the last launch or move.
  [[nodiscard]] bool has_spilled() const { return has_spilled_.load(std::memory_order_relaxed); }

  LockedHeap& owner;

 private:
  void check_host_pages();
  void after_allocation(Block* block);
  void look(bool looks);
  void update(bool calmed = false);
  void announce();
  bool move(Standstill& still, const Uses::Named& named, const Wish& wish);

  Heap& heap_;
  const TrackedMemory& memory_;
  const Outlook& outlook_;
  Uses uses_{heap_};
  WorkGate::Concern looking_;
  std::atomic<bool> has_spilled_ = false;
  std::atomic<bool> expects_neighbour_ = false;
  Deadline takes_turns_until_;
  bool announced_ = false;
  bool obstacle_told_ = false;
  std::size_t cached_when_shed_ = 0;

 public:
  Policy policy;
  Exchange exchange;
};

}  // namespace snug::spilling
