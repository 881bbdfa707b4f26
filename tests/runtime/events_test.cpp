#include <random>

#include "support/picture.hpp"
#include "support/rig.hpp"

namespace snug {
namespace {

TEST(Events, AddUpToWhatTheHeapDescribes) {
  for (const StrategyName strategy : strategies) {
    Rig rig({}, {.strategy = strategy});
    const std::array pools{no_pool, rig.new_pool()};
    const std::array<StreamHandle, 2> streams{nullptr, rig.attached_stream()};
    Picture seen;
    HeapLock(rig.allocator)->observers.add({1, 1}, [&](const HeapEvent& event) {
      seen.apply(event);
    });
    std::mt19937_64 random(1);
    std::vector<void*> live;
    for (int step = 0; step < 1500; ++step) {
      if (live.size() < 10 + (random() % 30)) {
        const std::size_t size = 1 + (random() % (random() % 3 == 0 ? mib : 80 * mib));
        live.push_back(rig.use_in(pools.at(random() % 2), size));
      } else {
        std::swap(live[random() % live.size()], live.back());
        record_stream(rig.allocator, live.back(), streams.at(random() % 2));
        rig.free(live.back());
        live.pop_back();
      }
      if (step % 100 != 99) continue;
      if (step % 300 == 299) trim(rig.allocator, 0);
      Picture described;
      describe(*HeapLock(rig.allocator), [&](const HeapEvent& event) { described.apply(event); });
      ASSERT_EQ(seen, described) << step;
      EXPECT_EQ(seen.held_bytes(), rig.held());
    }
    EXPECT_TRUE(seen.consistent());
    EXPECT_EQ(rig.allocator.stats().counts.loans > 0, strategy == StrategyName::paged);
    EXPECT_EQ(rig.allocator.stats().buffers.all.current(), live.size());
    EXPECT_TRUE(HeapLock(rig.allocator)->observers.remove({1, 1}));
  }
}

}  // namespace
}  // namespace snug
