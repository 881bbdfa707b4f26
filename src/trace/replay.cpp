#include "trace/replay.hpp"

#include <algorithm>

namespace snug {
namespace {

// The streams and buffers of a replay, given back however it ends.
class Player {
 public:
  Player(const Trace& trace, DeviceAllocator& allocator)
      : allocator_(allocator), buffers_(trace.slots) {}
  ~Player() {
    report_on_failure([&] {
      for (void* buffer : buffers_) allocator_.free(buffer, nullptr);
      for (; streams_.size() > 1; streams_.pop_back()) {
        allocator_.detach(streams_.back());
        allocator_.device().streams().destroy_stream(streams_.back());
      }
    });
  }
  Player(const Player&) = delete;
  Player& operator=(const Player&) = delete;

  void add_stream() {
    streams_.push_back(allocator_.device().streams().create_stream());
    allocator_.attach(streams_.back());
  }
  void allocate(const TraceEvent& event) {
    buffers_[event.slot] = allocator_.allocate(event.size, streams_[event.stream]);
  }
  void free(const TraceEvent& event) {
    allocator_.free(buffers_[event.slot], streams_[event.stream]);
    buffers_[event.slot] = nullptr;
  }

 private:
  DeviceAllocator& allocator_;
  std::vector<void*> buffers_;
  std::vector<StreamHandle> streams_{nullptr};
};

}  // namespace

Replay replay(const Trace& trace, DeviceAllocator& allocator) {
  Player player(trace, allocator);
  for (std::size_t i = 1; i < trace.streams; ++i) player.add_stream();
  Memory& memory = allocator.memory();
  const std::size_t free_at_start = memory.info().free;

  Replay result;
  const auto end_step = [&] {
    const Stats stats = allocator.stats();
    result.steps.push_back({stats.live.all.peak(), stats.held.all.peak()});
    result.peaks.live = std::max(result.peaks.live, result.steps.back().live);
    result.peaks.held = std::max(result.peaks.held, result.steps.back().held);
    result.driver_calls = stats.counts.driver_calls;
    allocator.reset_peaks();
  };
  std::uint64_t driver_calls = 0;
  try {
    for (const TraceEvent& event : trace.events) {
      if (event.action == Action::step) end_step();
      if (event.action == Action::free) player.free(event);
      if (event.action != Action::allocate) continue;
      player.allocate(event);
      ++result.allocations;
      if (const std::uint64_t calls = allocator.counts().driver_calls; calls != driver_calls) {
        driver_calls = calls;
        result.peak_by_driver =
            std::max(result.peak_by_driver, minus_or_zero(free_at_start, memory.info().free));
      }
    }
  } catch (const Failure& failure) {
    if (failure.cause() != Cause::out_of_memory) throw;
    result.out_of_memory = failure.what();
  }
  if (result.out_of_memory || trace.events.empty() || trace.events.back().action != Action::step)
    end_step();
  return result;
}

}  // namespace snug
