#include "support/rig.hpp"

namespace snug {
namespace {

TEST(Trim, KeepsWhatIsAskedAndEveryLivePage) {
  Rig rig;
  rig.checkerboard(8, 64 * mib);
  trim(rig.allocator, 96 * mib);
  EXPECT_EQ(rig.allocator.stats().cached(), 96 * mib);
  trim(rig.allocator, 0);
  EXPECT_EQ(rig.held(), 256 * mib);
}

TEST(Trim, WaitsOnlyWhenIdleMemoryIsNotEnough) {
  Rig rig;
  StreamHandle busy = rig.streams.create_stream();
  void* idle = rig.allocate(64 * mib);
  rig.free(rig.use(64 * mib, busy), busy);
  rig.free(idle);
  trim(rig.allocator, 64 * mib);
  EXPECT_EQ(rig.held(), 64 * mib);
  EXPECT_EQ(rig.waits(), 0);
  trim(rig.allocator, 0);
  EXPECT_EQ(rig.held(), 0);
}

TEST(Trim, ForgetsTheOldPeak) {
  Rig rig;
  rig.free(rig.allocate(16 * gib));
  trim(rig.allocator, 0);
  rig.checkerboard(16, 64 * mib);
  rig.allocate(512 * mib);
  EXPECT_EQ(rig.held(), gib);
}

TEST(ReleaseThreshold, IsOneAmountAcrossRanges) {
  sim::Options options;
  options.traits.range_size = 64 * mib;
  Rig rig(options, {.release_threshold = 80 * mib});
  std::vector<void*> buffers(4);
  for (void*& buffer : buffers) buffer = rig.allocate(64 * mib);
  rig.free(buffers[0]);
  EXPECT_EQ(rig.held(), 256 * mib);
  for (std::size_t i = 1; i < buffers.size(); ++i) rig.free(buffers[i]);
  EXPECT_LE(rig.held(), 80 * mib);
  EXPECT_GE(rig.held(), 64 * mib);
  EXPECT_EQ(set_release_threshold(rig.allocator, 0), 80 * mib);
  EXPECT_EQ(rig.held(), 0);
}

TEST(ReleaseThreshold, CoversAPageFreedOnlyByCoalescing) {
  Rig rig({}, {.release_threshold = 0});
  void* first = rig.allocate(mib);
  void* second = rig.allocate(mib);
  rig.free(first);
  EXPECT_EQ(rig.held(), 2 * mib);
  rig.free(second);
  EXPECT_EQ(rig.held(), 0);
}

TEST(ReleaseThreshold, LeavesBusyPagesForALaterFree) {
  Rig rig({}, {.release_threshold = 0});
  void* other = rig.allocate(kib);
  rig.free(rig.use(64 * mib));
  EXPECT_EQ(rig.held(), 66 * mib);
  rig.streams.finish_all();
  rig.free(other);
  EXPECT_EQ(rig.held(), 0);
  EXPECT_EQ(rig.waits(), 0);
}

TEST(HardLimit, CanBeFilledToTheByteAndNoFurther) {
  Rig rig({}, {.hard_limit = gib});
  rig.checkerboard(16, 64 * mib);
  rig.use(510 * mib);
  rig.use(mib);
  rig.use(mib);
  EXPECT_TRUE(fails(Cause::out_of_memory, "Raise hard_limit", [&] { rig.allocate(1); }));
  EXPECT_EQ(rig.allocator.stats().held.all.peak(), gib);
}

TEST(HardLimit, AFailedRequestKeepsTheCache) {
  Rig rig({}, {.hard_limit = gib});
  rig.checkerboard(16, 64 * mib);
  EXPECT_TRUE(fails(Cause::out_of_memory, "limit 1.00 GiB", [&] { rig.allocate(600 * mib); }));
  EXPECT_EQ(rig.held(), gib);
}

TEST(HardLimit, LoweringItTrimsOrIsRefused) {
  Rig rig;
  rig.checkerboard(16, 64 * mib);
  EXPECT_TRUE(fails(Cause::invalid_argument, "live buffers need more",
                    [&] { set_hard_limit(rig.allocator, 500 * mib); }));
  EXPECT_EQ(rig.held(), gib);
  EXPECT_EQ(set_hard_limit(rig.allocator, 640 * mib), unlimited);
  EXPECT_EQ(rig.held(), 640 * mib);
}

TEST(ShortMemory, TheErrorGivesEveryFigureAndWhatWouldHelp) {
  Rig rig({.capacity = 16 * gib});
  const PageHandle neighbour = rig.device.memory().create_page(4 * gib);
  rig.use(10 * gib);
  rig.free(rig.use(gib));
  EXPECT_TRUE(
      fails(Cause::out_of_memory,
            "out of memory on sim device 0: requested 3.00 GiB (3221225472 bytes); "
            "live 10.00 GiB, held 11.00 GiB, cached 1.00 GiB, pending 0 B; limit none; "
            "the device has 1.00 GiB free of 16.00 GiB. The job needs more memory than it has, "
            "and fragmentation is not to blame. Free 1.00 GiB or more, here or "
            "among the 4.00 GiB that other processes and libraries use.",
            [&] { rig.allocate(3 * gib); }));
  rig.device.memory().release_page(neighbour, 4 * gib);
  rig.use(3 * gib);
}

TEST(ShortMemory, AHopelessRequestTakesNoPagesOnTheWay) {
  Rig rig({.capacity = 16 * gib});
  rig.allocate(4 * gib);
  const std::uint64_t pages = rig.machine->calls(sim::Call::create_page);
  EXPECT_TRUE(fails(Cause::out_of_memory, "smaller batch", [&] { rig.allocate(13 * gib); }));
  EXPECT_EQ(rig.machine->calls(sim::Call::create_page), pages);
}

TEST(ShortMemory, WaitsForNoMoreStreamsThanItNeeds) {
  Rig rig({.capacity = gib});
  StreamHandle first = rig.streams.create_stream();
  StreamHandle second = rig.streams.create_stream();
  rig.free(rig.use(512 * mib, first), first);
  rig.free(rig.use(512 * mib, second), second);
  rig.use(512 * mib);
  EXPECT_EQ(rig.waits(), 1);
}

TEST(PressureHooks, ComeAfterWaitingAndStopAtTheFirstThatHelps) {
  Rig rig({.capacity = gib});
  StreamHandle stream = rig.streams.create_stream();
  void* garbage = rig.use(512 * mib, stream);
  rig.free(rig.use(512 * mib, stream), stream);
  std::string called;
  PressureHooks& hooks = rig.runtime->hooks();
  hooks.add(
      [&](int device, std::size_t size) { called += fmt::format("a{}:{} ", device, size / mib); });
  hooks.add([&](int, std::size_t) {
    called += "b";
    rig.free(garbage, stream);
  });
  hooks.add([&](int, std::size_t) { called += "c"; });

  rig.use(512 * mib);
  EXPECT_EQ(called, "");
  rig.launch(garbage, 512 * mib, stream);
  rig.use(300 * mib);
  EXPECT_EQ(called, "a0:300 b");
}

TEST(PressureHooks, MayRunOutThemselvesAndRemoveThemselves) {
  Rig rig({.capacity = gib});
  rig.allocate(gib);
  int calls = 0;
  std::uint64_t id = 0;
  id = rig.runtime->hooks().add([&](int, std::size_t) {
    ++calls;
    EXPECT_TRUE(fails(Cause::out_of_memory, "", [&] { rig.allocate(mib); }));
    rig.runtime->hooks().remove(id);
  });
  for (int i = 0; i < 2; ++i)
    EXPECT_TRUE(fails(Cause::out_of_memory, "", [&] { rig.allocate(mib); }));
  EXPECT_EQ(calls, 1);
  EXPECT_TRUE(
      fails(Cause::invalid_argument, "no pressure hook", [&] { rig.runtime->hooks().remove(id); }));
}

}  // namespace
}  // namespace snug
