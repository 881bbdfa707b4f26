// Kernels fill and verify every buffer on four streams, while the host runs ahead and pages move.
#include <array>
#include <random>

#include "gpu/fixture.hpp"

namespace snug::gpu {
namespace {

class GpuStress : public Gpu, public testing::WithParamInterface<StrategyName> {
 protected:
  void run(std::uint64_t seed, std::size_t limit) {
    restart(GetParam());
    allocator().set_hard_limit(limit);
    // Each miss of the other strategies is a slow driver call.
    const int steps = GetParam() == StrategyName::paged ? 30'000 : 6'000;
    random_.seed(seed);
    streams_ = {stream(), stream(), stream(), new_stream()};
    allocator().attach(streams_[0]);
    allocator().attach(streams_[1]);
    check(cudaEventCreateWithFlags(&event_, cudaEventDisableTiming));
    for (int step = 0; step < steps; ++step) {
      if (below(20) == 0) check(spin(below(3000), some_stream()));
      if (below(300) == 0) replace_stream();
      if (below(2000) == 0) allocator().trim(below(gib));
      if (below(60) >= buffers_.size()) {
        allocate();
      } else {
        free(below(buffers_.size()));
      }
    }
    while (!buffers_.empty()) free(0);
    check(cudaEventDestroy(event_));
    check(cudaStreamDestroy(streams_[3]));
    RecordProperty("buffers", static_cast<int>(last_seed_));
    RecordProperty("loans_under_queued_work", busy_loans_);
    if (GetParam() == StrategyName::paged && allocator().memory().traits().can_alias) {
      EXPECT_GT(busy_loans_, 100);
    }
  }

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
    const std::uint64_t loans = allocator().counts().loans;
    try {
      buffer.pointer = allocator().allocate(size, buffer.stream);
    } catch (const Failure& failure) {
      if (failure.cause() != Cause::out_of_memory) throw;
      return;
    }
    if (allocator().counts().loans > loans && is_busy(buffer.stream)) ++busy_loans_;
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
      allocator().record_stream(buffer.pointer, reader);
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

TEST_P(GpuStress, NoWrongWordWithRoomToGrow) {
  run(1, unlimited);
}

TEST_P(GpuStress, NoWrongWordAtTheLimit) {
  run(2, 2 * gib);
}

INSTANTIATE_TEST_SUITE_P(Strategies, GpuStress,
                         testing::Values(StrategyName::paged, StrategyName::segments,
                                         StrategyName::buffers),
                         [](const auto& each) { return name_of(each.param); });

}  // namespace
}  // namespace snug::gpu
