#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "features/instance.hpp"
#include "trace/launcher.hpp"
#include "trace/progress.hpp"
#include "trace/trace.hpp"

namespace snug {

// A fresh allocator on a simulated device.
std::unique_ptr<Instance> simulate(const Settings& settings, std::size_t capacity = unlimited);

// Makes a trace's calls on device 0. Its buffers, pools and streams are given back however it ends.
class Player {
 public:
  Player(const Trace& trace, Instance& runtime);
  ~Player();
  Player(const Player&) = delete;
  Player& operator=(const Player&) = delete;

  // These throw if memory runs out.
  void play_next();
  void play_until(std::size_t count, std::string_view task, const Progress& progress);
  // Allocates for a request that is not among the events, and frees it again.
  void try_out(const TraceEvent& request);

  // Plays one of the launches that come before the next event. False if none is left, or if
  // spilling is off. Whoever calls it must do so before every event.
  bool launch_next() { return launcher_ && launcher_->launch_next(played_); }
  // Null unless launches are played on a simulated device.
  [[nodiscard]] SimulatedKernels* kernels() { return launcher_ ? launcher_->kernels() : nullptr; }

  [[nodiscard]] std::size_t played() const { return played_; }
  [[nodiscard]] LockedHeap& allocator() const { return allocator_; }

 private:
  void destroy_streams();
  void* allocate(const TraceEvent& event);
  void release_pool(std::uint32_t index);
  PoolId pool(std::uint32_t index);
  [[nodiscard]] StreamHandle stream(std::uint32_t index) const {
    return streams_[index < streams_.size() ? index : 1 + (index % (streams_.size() - 1))];
  }

  const Trace& trace_;
  Instance& runtime_;
  LockedHeap& allocator_;
  std::size_t played_ = 0;
  decltype(Trace::events)::const_iterator next_;
  std::vector<void*> buffers_;
  std::vector<PoolId> pools_;
  std::size_t open_pools_ = 0;
  std::vector<StreamHandle> streams_{nullptr};  // The first is the default stream.
  std::optional<Launcher> launcher_;
};

}  // namespace snug
