// Pinned memory, stream callbacks and plain allocations on the real driver.
#include <algorithm>
#include <thread>

#include "features/copies/copies.hpp"
#include "gpu/fixture.hpp"
#include "support/eventually.hpp"

namespace snug::gpu {
namespace {

constexpr std::size_t piece = 12 * mib;

TEST_F(Gpu, KernelsReachPinnedMemoryAndTheHostWaitsItsTurn) {
  for (const Kind kind : {Kind::pinned, Kind::write_combined}) {
    LockedHeap& pinned = runtime().heaps.at(0, kind);
    cudaStream_t busy = stream();
    void* spare = pinned.allocate(piece, busy, 1, true);
    void* host = pinned.allocate(piece, busy, 1, true);
    pinned.free(spare, busy);
    void* device = to_pointer(
        device_address(pinned.device(), locate(runtime(), to_address(host)), to_address(host)));
    check(fill(device, piece, 1, busy));
    check(cudaStreamSynchronize(busy));
    check(spin(a_while_us, busy));
    verify(device, piece, 1, busy);
    pinned.free(host, busy);
    auto* next = static_cast<char*>(pinned.allocate(piece, busy, 1, true));
    std::fill_n(next, piece, 0);
    EXPECT_NE(next, host);
    EXPECT_TRUE(is_busy(busy));
  }
}

// Releasing a plain allocation waits for the stream, and so for its callback, with the heap locked.
TEST_F(Gpu, AStreamCallbackFreesWhileAnotherThreadIsStuckInTheDriver) {
  restart(StrategyName::buffers);
  cudaStream_t busy = stream();
  allocator().free(allocator().allocate(2 * piece, nullptr), nullptr);
  std::pair<Instance*, void*> job(&runtime(), filled(piece, 1, busy));
  check(spin(a_while_us, busy));
  verify(job.second, piece, 1, busy);
  const auto callback = [](void* context) {
    const auto [runtime, buffer] = *static_cast<decltype(job)*>(context);
    runtime->free_deferred(buffer);
  };
  check(cudaLaunchHostFunc(busy, callback, &job));
  trim(allocator(), 0);
  wait_until([&] { return allocator().stats().counts.frees == 2; });
  trim(allocator(), 0);
  EXPECT_EQ(held(), 0);
}

TEST_F(Gpu, AnotherThreadsCaptureSurvivesPlainAllocationsPinningAndCopies) {
  restart(StrategyName::segments);
  cudaStream_t capturing = stream();
  cudaStream_t other = stream();
  runtime().attachments.attach(0, capturing);
  check(cudaStreamBeginCapture(capturing, cudaStreamCaptureModeGlobal));
  check(spin(1, capturing));
  std::thread([&] {
    LockedHeap& pinned = runtime().heaps.at(0, Kind::pinned);
    void* remote = allocator().allocate(piece, other);
    void* local = pinned.allocate(piece, other, 1, true);
    copy_bytes(runtime(), to_address(remote), to_address(local), piece, {0, other, true});
    runtime().free(remote, other);
    runtime().free(local, other);
    trim(allocator(), 0);
    trim(pinned, 0);
  }).join();
  cudaGraph_t graph = nullptr;
  ASSERT_EQ(cudaStreamEndCapture(capturing, &graph), cudaSuccess);
  check(cudaGraphDestroy(graph));
  EXPECT_EQ(held(), 0);
}

TEST_F(Gpu, AFillOnAnotherStreamComesAfterTheMemorysPreviousOwner) {
  cudaStream_t busy = stream();
  void* previous = filled(piece, 1, busy);
  check(spin(a_while_us, busy));
  verify(previous, piece, 1, busy);
  allocator().free(previous, busy);
  ASSERT_EQ(allocator().allocate(piece, busy), previous);
  fill_pattern(runtime(), {to_address(previous), piece}, std::array{std::byte{}}, {0, stream()});
  EXPECT_TRUE(is_busy(busy));
}

TEST_F(Gpu, ACopyIsCheckedAgainstTheProgramsOwnAllocation) {
  void* theirs = nullptr;
  check(cudaMalloc(&theirs, piece));
  const Address ours = to_address(filled(2 * piece, 1, nullptr));
  EXPECT_TRUE(fails(Cause::invalid_argument, "out of bounds",
                    [&] { copy_bytes(runtime(), to_address(theirs), ours, piece + 1, {}); }));
  copy_bytes(runtime(), to_address(theirs), ours, piece, {});
  verify(theirs, piece, 1, nullptr);
  check(cudaFree(theirs));
}

}  // namespace
}  // namespace snug::gpu
