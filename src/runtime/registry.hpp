#pragma once

#include "runtime/heap_lock.hpp"
#include "runtime/process.hpp"

namespace snug {

// One backend's heaps, one for each device and kind, started on first use.
class Registry {
 public:
  // `on_start` runs under `mutex`, before anybody else can reach the heap.
  Registry(Backend& backend, const Settings& settings, Lifecycle& lifecycle, Services services,
           std::function<void(LockedHeap&)> on_start);

  LockedHeap& at(int index, Kind kind = Kind::device) {
    const std::size_t slot = slot_of(index, kind);
    LockedHeap* found =
        slot < started_.size() ? started_[slot].load(std::memory_order_acquire) : nullptr;
    return found != nullptr ? *found : start(index, kind);
  }
  // Null unless it has started.
  [[nodiscard]] LockedHeap* find(int index, Kind kind = Kind::device) const {
    return started_.at(slot_of(index, kind)).load(std::memory_order_acquire);
  }
  // The same check, without starting anything.
  void check_device(int index) const;

  // The heap to ask about a pointer. It still has to check that the pointer is live.
  [[nodiscard]] LockedHeap& of(const void* pointer) const;
  // Null unless exactly one device has started this kind.
  [[nodiscard]] LockedHeap* only(Kind kind) const {
    return only_[static_cast<std::size_t>(kind)].load(std::memory_order_acquire);
  }
  [[nodiscard]] std::vector<LockedHeap*> started() const;
  // The same with no lock and no allocation.
  template <typename Visit>
  void for_each_started(const Visit& visit) const {
    for (const std::atomic<LockedHeap*>& slot : started_) {
      if (LockedHeap* heap = slot.load(std::memory_order_acquire)) visit(*heap);
    }
  }
  // The other heaps that draw on the same memory.
  [[nodiscard]] std::vector<LockedHeap*> rivals_of(const LockedHeap& heap) const;

  // No heap starts while this is held. Features keep under it what they tell every heap.
  std::mutex& mutex() { return mutex_; }
  // These two need `mutex`. The second goes on after an error: it throws the first, and reports
  // the rest.
  [[nodiscard]] const std::vector<std::unique_ptr<LockedHeap>>& all() const { return owned_; }
  void on_every_heap(const std::function<void(const HeapLock&)>& step) const;

  // In a forked child: sends every call to the check in `start`.
  void hide_all();

 private:
  // Far beyond the table for a negative index.
  static std::size_t slot_of(int index, Kind kind) {
    return (std::size_t{static_cast<unsigned>(index)} * kinds.size()) +
           static_cast<std::size_t>(kind);
  }
  void start_device(int index);
  LockedHeap& start(int index, Kind kind);

  Backend& backend_;
  const Settings& settings_;
  Lifecycle& lifecycle_;
  const Services services_;
  const std::function<void(LockedHeap&)> on_start_;
  std::vector<std::atomic<LockedHeap*>> started_;
  std::array<std::atomic<LockedHeap*>, kinds.size()> only_{};
  std::mutex mutex_;
  std::vector<std::unique_ptr<LockedHeap>> owned_;
};

}  // namespace snug
