#include "support/rig.hpp"

namespace snug {
namespace {

// Unlike a Rig, it may end with memory leaked.
struct Teardown : testing::Test {
  void TearDown() override { EXPECT_EQ(machine->violations(), std::vector<std::string>()); }

  void* use(StreamHandle stream) {
    void* buffer = allocator.allocate(4 * mib, stream);
    device.launch(stream, to_address(buffer), 4 * mib);
    return buffer;
  }
  std::size_t leaked() {
    runtime.reset();
    return device.memory().outstanding().page_bytes;
  }

  std::shared_ptr<sim::SimBackend> machine =
      std::make_shared<sim::SimBackend>(sim::Options{.devices = 2});
  std::unique_ptr<Instance> runtime = std::make_unique<Instance>(machine, Settings{});
  LockedHeap& allocator = runtime->heaps.at(0);
  sim::SimDevice& device = machine->device(0);
};

TEST_F(Teardown, WaitsForEveryStreamThatMayUseALiveBuffer) {
  StreamHandle remote = machine->device(1).streams().create_stream();
  void* buffer = use(device.streams().create_stream());
  record_stream(allocator, buffer, remote);
  device.launch(remote, to_address(buffer), mib);
  runtime->close();
  EXPECT_EQ(leaked(), 0);
}

TEST_F(Teardown, LeaksRatherThanUnmapsWhenTheWaitFails) {
  allocator.free(use(nullptr), nullptr);
  machine->inject(sim::Call::record, 0);
  EXPECT_TRUE(fails(Cause::driver, "injected", [&] { runtime->close(); }));
  EXPECT_EQ(leaked(), 4 * mib);
}

TEST_F(Teardown, LeaksRatherThanUnmapsWhileAStreamIsCapturing) {
  StreamHandle stream = device.streams().create_stream();
  attach(allocator, stream);
  allocator.free(use(stream), stream);
  device.streams().set_capturing(stream, true);
  EXPECT_TRUE(fails(Cause::unsupported, "capturing", [&] { runtime->close(); }));
  EXPECT_EQ(leaked(), 4 * mib);
}

TEST_F(Teardown, DetachingAtExitGivesUpTheHandleWithNoDriverCall) {
  StreamHandle stream = device.streams().create_stream();
  attach(allocator, stream);
  allocator.free(use(stream), stream);
  device.streams().destroy_stream(stream);
  detach(HeapLock(allocator), stream, /*fence=*/false);
  EXPECT_EQ(leaked(), 0);
}

}  // namespace
}  // namespace snug
