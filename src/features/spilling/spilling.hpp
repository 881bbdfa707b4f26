#pragma once

#include "features/spilling/spiller.hpp"

namespace snug::spilling {

// Other processes, which may make room on a device.
class Others {
 public:
  virtual bool are_worth_asking(int index) = 0;
  // `take` uses the room that has come, and returns what still lacks.
  virtual void ask(int index, std::size_t lack, const std::function<std::size_t()>& take) = 0;

 protected:
  ~Others() = default;
};

// Lets an allocator's device addresses lie on host pages, and moves those as its work needs them.
// It does nothing without the spill setting.
class Spilling final : public Feature {
 public:
  // Held around each call that queues work on the allocator's memory, or asks the driver about it.
  // No page moves meanwhile.
  class Pass {
   public:
    // Fails if a move has left addresses unmapped, and they cannot be mapped now either.
    explicit Pass(Spilling& spilling) : Pass(spilling, std::nothrow) { mend(); }
    // For a call that must go through even then.
    Pass(Spilling& spilling, std::nothrow_t /*unchecked*/);
    ~Pass();
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;

    // What the first constructor does beyond the second.
    void mend() { spilling_.mend(); }
    // Before the call. It may wait for queued work, and move pages. It fails as the constructor
    // does.
    void announce(const Launch& launch);

   private:
    struct Trial : Streaming::Trial {
      Spiller* spiller = nullptr;
      Streaming::Duration start{};
    };

    void take_from_others(Spiller& spiller, const Launch& launch);
    void meet(Spiller& spiller, Step step, const Launch& launch);

    void count_as_held_up();

    Spilling& spilling_;
    bool is_held_up_ = false;
    std::optional<Trial> trial_;
  };

  // Stands in for a pass and `count_launch` while the job fits, if it holds. Launches come with
  // cold caches, so it reads as few lines as it can.
  class QuickPass {
   public:
    explicit QuickPass(Spilling& spilling) {
      Outlook& outlook = spilling.outlook_;
      if (!outlook.watched || outlook.is_recording() || !spilling.traffic_.gate.try_enter()) return;
      gate_ = &spilling.traffic_.gate;
      outlook.count_launch();
    }
    ~QuickPass() {
      if (holds()) gate_->leave();
    }
    QuickPass(const QuickPass&) = delete;
    QuickPass& operator=(const QuickPass&) = delete;

    [[nodiscard]] bool holds() const { return gate_ != nullptr; }

   private:
    WorkGate* gate_ = nullptr;
  };

  Spilling(Runtime& runtime, Graphs& graphs, const std::atomic<bool>& is_recording);

  [[nodiscard]] bool is_on() const { return !spillers_.empty(); }
  // For the one who holds a pass around every launch. True if it should announce this one.
  bool count_launch();
  // For the same, before the first launch.
  void watch(Outlook::Obstacle find) {
    outlook_.find_obstacle = find;
    outlook_.watched = true;
  }
  // `look` runs before each move, so that `find` is up to date.
  void look_with(void (*look)()) { outlook_.look_for_obstacles = look; }
  // Others have a way to the memory of these bytes, and maybe of the buffer that they start in. Its
  // pages never move again.
  static void expose(LockedHeap& locked, Span bytes);

  // As snug_make_resident.
  void make_resident(int index, std::span<const Address> pointers);
  // Sends pages to the host, for somebody who needs device memory. False if none went.
  // `lender` is as in Demand.
  bool make_way(int index, std::size_t bytes, std::optional<PoolId> lender = {});

  // Before the first heap starts.
  void share_with(Others& others) { others_ = &others; }
  [[nodiscard]] bool sees_launches() const { return is_on() && outlook_.watched; }
  [[nodiscard]] Time launches() const { return outlook_.launches; }
  struct Way {
    std::size_t held = 0;  // Before.
    std::size_t gone = 0;
    bool held_up = false;  // A launch or an allocation was waiting by the end.
  };
  // Gives up this much device memory. With `idle_at`, only if no work is queued, and the launches
  // still have that count.
  Way make_way_for_neighbour(int index, std::size_t bytes, std::optional<Time> idle_at);

  void heap_started(LockedHeap& heap) override;
  bool stop(std::optional<std::chrono::seconds> patience) override {
    return worker_.stop(patience);
  }
  void sighted(const Sighting& sighting) override;
  void close() override;

 private:
  // Null unless the device's heap has started.
  [[nodiscard]] Spiller* spiller_of(int index) const;
  template <typename Visit>
  void for_each_spiller(const Visit& visit) const;
  bool make_way_for(const Demand& demand);
  // Runs a step in a standstill, unless one was late not long ago. An error goes to stderr.
  template <typename Work>
  void try_standstill(Spiller& spiller, const Work& work) noexcept;
  void look_for_obstacles() const;
  void mend();
  void release_old_spares();

  Runtime& runtime_;
  Traffic traffic_;
  Outlook outlook_;
  Others* others_ = nullptr;
  std::vector<std::unique_ptr<Spiller>> spillers_;  // By device. Set before its heap is reachable.
  Worker worker_{[this] { release_old_spares(); }};
};

}  // namespace snug::spilling
