// The fast path as it is while threads contend for the heap, here driven by one.
#include <random>

#include "support/failure.hpp"
#include "support/rig.hpp"

namespace snug {
namespace {

void contend(Rig& rig) {
  const std::scoped_lock lock(rig.allocator.mutex());
  rig.allocator.mutex().note_collision();
  rig.allocator.mutex().note_collision();
}

TEST(ThreadCaches, GiveTheLatestFreeBackWhereBestFitWouldTakeTheLowest) {
  Rig rig;
  void* lower = rig.use(4 * kib);
  rig.use(kib);
  void* upper = rig.use(4 * kib);
  rig.use(kib);
  contend(rig);
  rig.free(lower);
  rig.free(upper);
  EXPECT_EQ(rig.use(4 * kib), upper);

  // A long calm ends it.
  rig.free(upper);
  for (int i = 0; i < 3000; ++i) rig.free(rig.allocate(kib));
  EXPECT_FALSE(rig.allocator.mutex().contended());
  EXPECT_EQ(rig.allocator.stats().live.all.current(), 2 * kib);
  EXPECT_EQ(rig.use(4 * kib), lower);
}

TEST(ThreadCaches, KeepNoMemoryFromAnotherSizeOrFromATrim) {
  for (const StrategyName strategy : {StrategyName::paged, StrategyName::segments}) {
    Rig rig({}, {.strategy = strategy, .hard_limit = 2 * mib});
    contend(rig);
    for (void* buffer : {rig.use(600 * kib), rig.use(600 * kib), rig.use(600 * kib)}) {
      rig.free(buffer);
    }
    for (void* buffer : {rig.use(500 * kib), rig.use(500 * kib), rig.use(500 * kib)})
      rig.free(buffer);
    trim(rig.allocator, 0);
    EXPECT_EQ(rig.held(), 0);
  }
}

TEST(ThreadCaches, DoNotHideADoubleFree) {
  Rig rig;
  void* buffer = rig.use(kib);
  contend(rig);
  rig.free(buffer);
  EXPECT_TRUE(fails(Cause::invalid_pointer, "double free", [&] { rig.free(buffer); }));
}

// The machine reports any early reuse.
TEST(ThreadCaches, KeepStreamOrderAndExactPeaks) {
  for (const StrategyName strategy : strategies) {
    Rig rig({}, {.strategy = strategy});
    const std::array<StreamHandle, 3> streams{nullptr, rig.attached_stream(),
                                              rig.streams.create_stream()};
    std::mt19937_64 random(1);
    std::array<std::pair<void*, std::size_t>, 90> slots{};
    std::size_t live = 0;
    std::size_t peak = 0;
    for (int step = 0; step < 6000; ++step) {
      if (step % 1000 == 0) contend(rig);
      const std::size_t at = random() % slots.size();
      StreamHandle stream = streams.at(at % streams.size());
      auto& [buffer, size] = slots.at(at);
      if (buffer == nullptr) {
        size = random() % 4 == 0 ? 1 + (random() % (2 * mib)) : 1000 * (1 + (random() % 3));
        buffer = rig.use(size, stream);
        peak = std::max(peak, live += size);
      } else {
        rig.free(std::exchange(buffer, nullptr), stream);
        live -= size;
      }
      if (random() % 200 == 0) rig.streams.finish(stream);
    }
    EXPECT_EQ(rig.allocator.stats().live.all.current(), live);
    EXPECT_EQ(rig.allocator.stats().live.all.peak(), peak);
  }
}

}  // namespace
}  // namespace snug
