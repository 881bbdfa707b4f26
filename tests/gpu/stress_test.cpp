// Kernels fill and verify every buffer on four streams, while the host runs ahead and pages move.
#include <array>
#include <random>

#include "gpu/fixture.hpp"

namespace snug::gpu {
namespace {

class GpuStress : public Gpu {
 protected:
  void run(std::uint64_t seed, int steps) {
    random_.seed(seed);
    for (cudaStream_t& each : streams_) each = stream();
    allocator().attach(streams_[0]);
    allocator().attach(streams_[1]);
    check(cudaEventCreateWithFlags(&event_, cudaEventDisableTiming));
    for (int step = 0; step < steps; ++step) {
      if (below(20) == 0) check(spin(below(3000), some_stream()));
      if (below(2000) == 0) allocator().trim(below(gib));
      if (below(60) >= buffers_.size()) {
        allocate();
      } else {
        free_one();
      }
    }
    while (!buffers_.empty()) free_one();
    check(cudaEventDestroy(event_));
    RecordProperty("buffers", static_cast<int>(last_seed_));
    RecordProperty("loans_under_queued_work", busy_loans_);
    EXPECT_GT(busy_loans_, 100);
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

  // The last check of a buffer is still queued when it is freed, often behind a delay.
  void free_one() {
    std::swap(buffers_[below(buffers_.size())], buffers_.back());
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

TEST_F(GpuStress, NoWrongWordWithRoomToGrow) {
  run(1, 30'000);
}

TEST_F(GpuStress, NoWrongWordAtTheLimit) {
  allocator().set_hard_limit(2 * gib);
  run(2, 30'000);
}

}  // namespace
}  // namespace snug::gpu
