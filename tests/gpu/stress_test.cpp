// Kernels fill and verify every buffer on four streams, while the host runs ahead and pages move.
// SNUG_STRESS_SECONDS=N makes each test go on for that long, instead of its number of steps.
#include <array>
#include <chrono>
#include <cstdlib>
#include <random>

#include "gpu/fixture.hpp"
#include "gpu/neighbour.hpp"

namespace snug::gpu {
namespace {

class Churn : public Gpu {
 protected:
  // Returns the number of steps taken.
  int run(std::uint64_t seed, int steps, std::size_t steps_per_trim = 2000) {
    random_.seed(seed);
    streams_ = {stream(), stream(), stream(), new_stream()};
    attach(allocator(), streams_[0]);
    attach(allocator(), streams_[1]);
    check(cudaEventCreateWithFlags(&event_, cudaEventDisableTiming));
    const char* seconds = std::getenv("SNUG_STRESS_SECONDS");
    const auto end = std::chrono::steady_clock::now() +
                     std::chrono::seconds(seconds != nullptr ? std::stoi(seconds) : 0);
    int step = 0;
    for (; seconds != nullptr ? std::chrono::steady_clock::now() < end : step < steps; ++step) {
      if (below(20) == 0) check(spin(below(3000), some_stream()));
      if (below(300) == 0) replace_stream();
      if (below(steps_per_trim) == 0) trim(allocator(), below(2) * below(gib));
      if (below(60) >= buffers_.size()) {
        allocate();
      } else {
        free(below(buffers_.size()));
      }
    }
    while (!buffers_.empty()) free(0);
    check(cudaEventDestroy(event_));
    check(cudaStreamDestroy(streams_[3]));
    const Counts counts = allocator().stats().counts;
    fmt::print("{} steps, {} buffers, {} loans under queued work, {} shortages, {} refusals\n",
               step, counts.frees, busy_loans_, counts.shortages, counts.out_of_memory);
    return step;
  }

  [[nodiscard]] int busy_loans() const { return busy_loans_; }

 private:
  struct Buffer {
    void* pointer = nullptr;
    std::size_t size = 0;
    std::uint32_t seed = 0;
    cudaStream_t stream = nullptr;
  };

  std::size_t below(std::size_t bound) { return random_() % bound; }
  cudaStream_t some_stream() { return streams_.at(below(streams_.size())); }

  void allocate() {
    const std::size_t size = 4 + below(below(4) == 0 ? mib : (4 * mib) << below(7));
    Buffer buffer{.size = size, .seed = ++last_seed_, .stream = some_stream()};
    const std::uint64_t loans = allocator().stats().counts.loans;
    try {
      buffer.pointer = allocator().allocate(size, buffer.stream);
    } catch (const Failure& failure) {
      if (failure.cause() != Cause::out_of_memory) throw;
      return;
    }
    if (allocator().stats().counts.loans > loans && is_busy(buffer.stream)) ++busy_loans_;
    check(fill(buffer.pointer, size, buffer.seed, buffer.stream));
    buffers_.push_back(buffer);
  }

  // The stream goes with its work unfinished, and the driver may give its handle to the next.
  void replace_stream() {
    for (std::size_t i = buffers_.size(); i-- > 0;) {
      if (buffers_[i].stream == streams_[3]) free(i);
    }
    check(cudaStreamDestroy(streams_[3]));
    streams_[3] = new_stream();
  }

  // The last check of a buffer is still queued when it is freed, often behind a delay.
  void free(std::size_t index) {
    std::swap(buffers_[index], buffers_.back());
    const Buffer buffer = buffers_.back();
    buffers_.pop_back();
    cudaStream_t reader = below(5) == 0 ? some_stream() : buffer.stream;
    if (reader != buffer.stream) {
      check(cudaEventRecord(event_, buffer.stream));
      check(cudaStreamWaitEvent(reader, event_));
      record_stream(allocator(), buffer.pointer, reader);
    }
    if (below(4) == 0) check(spin(below(1000), reader));
    verify(buffer.pointer, buffer.size, buffer.seed, reader);
    allocator().free(buffer.pointer, buffer.stream);
  }

  std::mt19937_64 random_;
  std::array<cudaStream_t, 4> streams_{};
  cudaEvent_t event_ = nullptr;
  std::vector<Buffer> buffers_;
  std::uint32_t last_seed_ = 0;
  int busy_loans_ = 0;
};

class GpuStress : public Churn, public testing::WithParamInterface<StrategyName> {
 protected:
  void run_within(std::uint64_t seed, std::size_t limit) {
    restart(GetParam());
    set_hard_limit(allocator(), limit);
    // Each miss of the other strategies is a slow driver call.
    const bool paged = GetParam() == StrategyName::paged;
    const int steps = run(seed, paged ? 30'000 : 6'000);
    if (paged && allocator().memory().traits().can_alias) {
      EXPECT_GT(busy_loans(), steps / 300);
    }
  }
};

TEST_P(GpuStress, NoWrongWordWithRoomToGrow) {
  run_within(1, unlimited);
}

TEST_P(GpuStress, NoWrongWordAtTheLimit) {
  run_within(2, 2 * gib);
}

INSTANTIATE_TEST_SUITE_P(Strategies, GpuStress,
                         testing::Values(StrategyName::paged, StrategyName::segments,
                                         StrategyName::buffers),
                         [](const auto& each) { return name_of(each.param); });

TEST_F(Churn, NoFalseAlarmWithTheDebugSetting) {
  restart(StrategyName::paged, /*debug=*/true);
  run(3, 2'000);
}

TEST_F(Churn, NoWrongWordOnAFullDeviceBesideAProcessThatTakesAndReturnsMemory) {
  const Neighbour neighbour;
  constexpr std::size_t size = 256 * mib;
  constexpr std::size_t room = 1536 * mib;
  std::vector<void*> ballast = fill_device(size);
  for (std::size_t freed = 0; freed < room; freed += size) {
    allocator().free(ballast.back(), nullptr);
    ballast.pop_back();
  }
  neighbour.start();
  const std::uint64_t refusals = allocator().stats().counts.out_of_memory;
  run(4, 10'000, 200);
  const int taken = neighbour.stop();
  fmt::print("the neighbour took memory {} times\n", taken);
  EXPECT_GT(taken, 10);
  EXPECT_GT(allocator().stats().counts.out_of_memory, refusals);
  for (std::uint32_t i = 0; i < ballast.size(); ++i) verify(ballast[i], size, i, nullptr);
}

}  // namespace
}  // namespace snug::gpu
