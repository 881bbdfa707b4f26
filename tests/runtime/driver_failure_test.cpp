// What follows some failures of the driver. tests/model/failure_test.cpp fails every call in turn.
#include "support/rig.hpp"

namespace snug {
namespace {

using sim::Call;

TEST(DriverFailure, AFailedCleanUpIsNamedAndMadeUpForLater) {
  Rig rig;
  rig.machine->inject(Call::set_access, 2);
  rig.machine->inject(Call::unmap, 0);
  EXPECT_TRUE(fails(Cause::driver, "then, cleaning up", [&] { rig.allocate(64 * mib); }));
  EXPECT_EQ(rig.held(), rig.device.memory().outstanding().page_bytes);
  rig.use(8 * mib);
  EXPECT_EQ(rig.held(), 8 * mib);
}

TEST(DriverFailure, ARangeIsKeptWhileAPageCannotBeUnmapped) {
  Rig rig;
  rig.free(rig.allocate(2 * mib));
  for (std::uint64_t i = 0; i < 8; ++i) rig.machine->inject(Call::unmap, i, Cause::out_of_memory);
  EXPECT_TRUE(fails(Cause::out_of_memory, "injected", [&] { trim(rig.allocator, 0); }));
  EXPECT_TRUE(fails(Cause::out_of_memory, "injected", [&] { rig.allocate(2 * mib); }));
  rig.machine->cancel_injections();
  rig.use(2 * mib);
}

TEST(DriverFailure, FreesNeedNoNewEvent) {
  Rig rig;
  StreamHandle stream = rig.streams.create_stream();
  void* first = rig.use(64 * mib, stream);
  void* second = rig.use(64 * mib, stream);
  rig.machine->inject(Call::create_event, 0, Cause::out_of_memory);
  rig.free(first, stream);
  rig.use(64 * mib);  // Finds the event unfinished, so the next free would like another.
  rig.free(second, stream);
  EXPECT_EQ(rig.machine->cancel_injections(), 0);
}

TEST(DriverFailure, ACallerThatCannotRetryLosesNoBuffer) {
  Rig rig;
  StreamHandle stream = rig.streams.create_stream();
  rig.machine->inject(Call::create_event, 0, Cause::out_of_memory);
  void* buffer = rig.use(64 * mib, stream);
  rig.machine->inject(Call::record, 0);
  EXPECT_TRUE(
      fails(Cause::driver, "injected", [&] { rig.allocator.free_on_own_stream(buffer, stream); }));
  EXPECT_EQ(rig.allocator.stats().live.all.current(), 0);
  EXPECT_NE(rig.use(64 * mib), buffer);
}

TEST(DriverFailure, MemoryBehindABrokenEventComesBack) {
  Rig rig;
  StreamHandle stream = rig.streams.create_stream();
  void* buffer = rig.allocate(256 * mib, stream);
  rig.free(buffer, stream);
  rig.machine->inject(Call::query, 0);
  EXPECT_TRUE(fails(Cause::driver, "injected", [&] { rig.allocate(256 * mib); }));
  EXPECT_EQ(rig.allocate(256 * mib), buffer);
}

TEST(DriverFailure, WithNoCallerItGoesToStderr) {
  const auto machine = std::make_shared<sim::SimBackend>();
  testing::internal::CaptureStderr();
  {
    Instance runtime(machine, {});
    runtime.heaps.at(0);
    machine->inject(Call::destroy_event, 0);
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "snugalloc: sim: injected failure\n");
}

}  // namespace
}  // namespace snug
