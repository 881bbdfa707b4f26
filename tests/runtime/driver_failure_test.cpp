#include "runtime/copies.hpp"
#include "support/rig.hpp"

namespace snug {
namespace {

using sim::Call;

// Growth, a loan, a trade, a peer, a fill, a wait and a trim. A step that fails must work when
// tried again. Returns how many failed.
int run_script(Rig& rig) {
  int failures = 0;
  const auto step = [&](const auto& action) {
    try {
      action();
    } catch (const Failure& failure) {
      EXPECT_NE(std::string_view(failure.what()).find("injected"), std::string_view::npos)
          << failure.what();
      ++failures;
      rig.allocator.verify();
      EXPECT_EQ(rig.held(), rig.device.memory().outstanding().page_bytes);
      action();
    }
  };
  StreamHandle stream = rig.streams.create_stream();
  step([&] { rig.runtime->enable_peer_access(1, 0); });
  std::vector<void*> buffers(6);
  for (void*& buffer : buffers) step([&] { buffer = rig.use(8 * mib, stream); });
  for (std::size_t i = 0; i < buffers.size(); i += 2) step([&] { rig.free(buffers[i], stream); });
  void* loan = nullptr;
  step([&] { loan = rig.use(24 * mib, stream); });
  step([&] { fill_pattern(*rig.runtime, {to_address(loan), 8}, std::array{std::byte{}}, {}); });
  step([&] { rig.allocator.record_stream(loan, any_stream()); });
  step([&] { rig.free(loan, stream); });
  void* small = nullptr;
  step([&] { small = rig.use(kib); });
  step([&] { rig.free(small); });
  for (std::size_t i = 1; i < buffers.size(); i += 2) step([&] { rig.free(buffers[i], stream); });
  step([&] { rig.allocator.trim(0); });
  EXPECT_EQ(rig.device.memory().outstanding(), sim::Outstanding());
  return failures;
}

// Fails the first call of this kind, then the second, and so on. Returns how many there were.
std::uint64_t fail_each_in_turn(const sim::Options& machine, Call call, Cause cause,
                                const Settings& settings = {}) {
  for (std::uint64_t nth = 0;; ++nth) {
    SCOPED_TRACE(fmt::format("call {}, number {}", static_cast<int>(call), nth));
    sim::Options sized = machine;
    if (settings.strategy == StrategyName::segments) sized.capacity = 96 * mib;  // It needs more.
    Rig rig(sized, settings);
    rig.machine->inject(call, nth, cause);
    const int failures = run_script(rig);
    if (rig.machine->cancel_injections() > 0) return nth;
    // Running out may be recovered from. No other error may be dropped.
    EXPECT_TRUE(failures == 1 || cause == Cause::out_of_memory);
  }
}

TEST(DriverFailure, EachCallFailsInTurnWithNothingLost) {
  const sim::Options machine{.devices = 2, .capacity = 48 * mib, .stream_ids = false};
  for (std::size_t kind = 0; kind < sim::call_kinds; ++kind) {
    const auto call = static_cast<Call>(kind);
    if (call == Call::destroy_event) continue;  // Reported on stderr: see below.
    if (call == Call::export_page || call == Call::import_page) continue;  // In sharing_test.cpp.
    std::uint64_t calls = 0;
    for (const StrategyName strategy : strategies) {
      calls += fail_each_in_turn(machine, call, Cause::driver,
                                 {.strategy = strategy, .memory_limit = unlimited});
    }
    EXPECT_GT(calls, 0) << "the script lacks call " << kind;
    fail_each_in_turn(without_aliases(machine), call, Cause::driver);
  }
  for (const Call call : {Call::reserve, Call::create_page, Call::map, Call::set_access}) {
    fail_each_in_turn(machine, call, Cause::out_of_memory);
  }
  fail_each_in_turn(machine, Call::allocate, Cause::out_of_memory, with_segments);
}

TEST(DriverFailure, AFailedCleanUpIsNamedAndMadeUpForLater) {
  Rig rig;
  rig.machine->inject(Call::set_access, 2);
  rig.machine->inject(Call::unmap, 0);
  EXPECT_TRUE(fails(Cause::driver, "then, cleaning up", [&] { rig.allocate(16 * mib); }));
  EXPECT_EQ(rig.held(), rig.device.memory().outstanding().page_bytes);
  rig.use(8 * mib);
  EXPECT_EQ(rig.held(), 8 * mib);
}

TEST(DriverFailure, ARangeIsKeptWhileAPageCannotBeUnmapped) {
  Rig rig;
  rig.free(rig.allocate(2 * mib));
  for (std::uint64_t i = 0; i < 8; ++i) rig.machine->inject(Call::unmap, i, Cause::out_of_memory);
  EXPECT_TRUE(fails(Cause::out_of_memory, "injected", [&] { rig.allocator.trim(0); }));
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
      fails(Cause::driver, "injected", [&] { rig.allocator.free_as_allocated(buffer, stream); }));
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
    Runtime runtime(machine, {});
    runtime.device(0);
    machine->inject(Call::destroy_event, 0);
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "snugalloc: sim: injected failure\n");
}

}  // namespace
}  // namespace snug
