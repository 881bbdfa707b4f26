#pragma once

#include "features/neighbours/petitioner.hpp"

namespace snug::neighbours {

// Shares each device with this user's other processes: it answers them, and asks them when memory
// is short. Without the neighbours setting it only lists those that the driver knows.
class Neighbours final : public Feature, private spilling::Others {
 public:
  explicit Neighbours(const Household& household);
  ~Neighbours();
  Neighbours(const Neighbours&) = delete;
  Neighbours& operator=(const Neighbours&) = delete;

  void heap_started(LockedHeap& heap) override;
  Locks locks() override { return {.inner = &opening_}; }
  void forked() override;
  bool stop(std::optional<seconds> patience) override;

 private:
  struct Presence {
    Presence(const Household& household, int index) : post(household, index) {}

    Post post;
    Petitioner petitioner{post};
  };
  struct Place {
    std::atomic<Presence*> presence = nullptr;  // Owned.
    std::atomic<bool> tried = false;
  };

  void add_steps();
  void open(int index);
  // Null if the process cannot ask there just now.
  [[nodiscard]] Petitioner* petitioner_at(int index) const;
  [[nodiscard]] Petitioner* petitioner_for(const Demand& demand) const;
  void watch_growth(LockedHeap& locked);
  std::string describe(const LockedHeap& heap);

  bool are_worth_asking(int index) override;
  void ask(int index, std::size_t lack, const std::function<std::size_t()>& take) override;

  const Household household_;
  std::vector<Place> places_;  // By device. Empty without the setting.
  std::mutex opening_;
  bool stopped_ = false;  // Under that lock.
  Neighbourhood strangers_;
};

}  // namespace snug::neighbours
