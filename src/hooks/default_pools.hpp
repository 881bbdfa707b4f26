#pragma once

#include <algorithm>

#include "hooks/vendor.hpp"

namespace snug::hooks {

// Each device's default pool, for which the heap stands in. Thread-safe.
class DefaultPools {
 public:
  explicit DefaultPools(Vendor& vendor) : vendor_(vendor) {}

  // Null if the device has none.
  void* of(int device) {
    std::atomic<void*>& pool = state_of(device).pool;
    if (pool == nullptr) pool = vendor_.default_pool(device);
    return pool;
  }

  // Whether it is the one from which a call that names no pool allocates.
  bool is_current(int device) {
    // The answer is kept together with the number of changes that it was good for.
    const std::uint64_t changes = changes_;
    std::atomic<std::uint64_t>& answer = state_of(device).answer;
    std::uint64_t known = answer;
    if (known / 2 != changes) {
      const void* current = of(device) != nullptr ? vendor_.current_pool(device) : nullptr;
      if (current == nullptr) return false;
      answer = known = (2 * changes) + (current == of(device) ? 1 : 0);
    }
    return known % 2 == 1;
  }
  void note_change() { ++changes_; }

  // Plain allocations in the heap are opened to a peer only by enabling it, which the program may
  // do later. The second tells whether the first was called, and forgets that.
  void note_peer_enabled(int device, int peer) { state_of(device).enabled_peers |= bit_of(peer); }
  bool hand_over_peer(int device, int peer) {
    return (state_of(device).enabled_peers.fetch_and(~bit_of(peer)) & bit_of(peer)) != 0;
  }
  void forget_peers_of(int device) { state_of(device).enabled_peers = 0; }

  // Among those that were asked for before.
  [[nodiscard]] int known_device_of(const void* pool) const {
    const auto* found =
        std::ranges::find(states_, pool, [](const State& each) { return each.pool.load(); });
    return pool != nullptr && found != states_.end() ? static_cast<int>(found - states_.begin())
                                                     : no_device;
  }

  int device_of(const void* pool) {
    for (int device = 0; device < std::min(vendor_.device_count(), max_devices); ++device)
      of(device);
    return known_device_of(pool);
  }

 private:
  struct State {
    std::atomic<void*> pool = nullptr;
    std::atomic<std::uint64_t> answer = 0;
    std::atomic<std::uint64_t> enabled_peers = 0;
  };

  static std::uint64_t bit_of(int device) { return std::uint64_t{1} << device; }
  State& state_of(int device) { return states_.at(static_cast<std::size_t>(device)); }

  Vendor& vendor_;
  std::atomic<std::uint64_t> changes_ = 1;
  std::array<State, max_devices> states_;
};

}  // namespace snug::hooks
