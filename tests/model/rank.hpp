// One process of a job on several GPUs, on a simulated machine of its own.
#pragma once

#include <deque>
#include <numeric>

#include "model/dice.hpp"
#include "support/rig.hpp"

namespace snug::model {

// Kernels of different ranks wait for each other by numbered signals. Zero is none.
struct Kernel {
  std::size_t gives = 0;  // As it starts.
  std::size_t needs = 0;  // From every rank, before it ends.
};

class Rank : public Rig {
 public:
  // The segment by its order of creation, and the offset in it.
  using Position = std::pair<std::size_t, std::size_t>;

  Rank(const sim::Options& options, const Settings& settings, StrategyName of_pool,
       std::uint64_t seed)
      : Rig(options, settings),
        pool(new_pool({.strategy = of_pool,
                       .pin = Pin::pages,
                       .source = {[this](std::size_t, int) { return new_segment(); },
                                  [](void*, std::size_t, int) {}}})) {
    std::iota(slots_.begin(), slots_.end(), 0);
    std::ranges::shuffle(slots_, std::mt19937_64(seed));
    // Any of them may be waiting for another rank's host, so no deadline sees them finish.
    for (StreamHandle stream : {compute, network}) streams.set_stalled(stream, true);
  }

  ~Rank() {
    streams.finish_all();
    runtime->graphs.release_pool(pool);
    trim(allocator, 0);
    device.memory().release(region_, slots_.size() * slot_size);
  }
  Rank(const Rank&) = delete;
  Rank& operator=(const Rank&) = delete;

  void queue(StreamHandle stream, void* buffer, std::size_t size, Kernel kernel = {}) {
    launch(buffer, size, stream);
    queued_[stream].push_back(kernel);
  }

  void order(StreamHandle later, StreamHandle earlier) {
    const Event event(streams);
    streams.record(event.handle(), earlier);
    streams.order_after(later, event.handle());
  }

  // Lets the stream's next kernel start, and end if it can. False if nothing has changed.
  template <typename AllGave>
  bool advance(StreamHandle stream, const AllGave& all_gave) {
    std::deque<Kernel>& kernels = queued_[stream];
    if (kernels.empty() || !streams.may_start_next(stream)) return false;
    const bool started = kernels.front().gives != 0 && given.insert(kernels.front().gives).second;
    if (kernels.front().needs != 0 && !all_gave(kernels.front().needs)) return started;
    kernels.pop_front();
    streams.finish(stream, 1);
    return true;
  }

  [[nodiscard]] bool is_done(StreamHandle stream) { return queued_[stream].empty(); }

  [[nodiscard]] Position position_of(void* buffer) const {
    const std::size_t offset = to_address(buffer) - region_;
    const auto segment = std::ranges::find(slots_, offset / slot_size) - slots_.begin();
    return {static_cast<std::size_t>(segment), offset % slot_size};
  }
  [[nodiscard]] std::size_t segments() const { return segments_; }

  StreamHandle compute = attached_stream();
  StreamHandle network = attached_stream();
  LockedHeap& pinned = runtime->heaps.at(0, Kind::pinned);
  const PoolId pool;
  std::set<std::size_t> given;

 private:
  static constexpr std::size_t slot_size = 64 * mib;

  // At addresses in an order that no other rank has.
  void* new_segment() { return to_pointer(region_ + (slots_.at(segments_++) * slot_size)); }

  std::array<std::size_t, 256> slots_{};
  std::size_t segments_ = 0;
  const Address region_ = device.memory().allocate(slots_.size() * slot_size);
  std::map<StreamHandle, std::deque<Kernel>> queued_;
};

}  // namespace snug::model
