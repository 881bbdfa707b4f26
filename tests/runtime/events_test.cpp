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
    rig.allocator.add_observer({1, 1}, [&](const Notice& notice) { seen.apply(notice); });
    std::mt19937_64 random(1);
    std::vector<void*> live;
    for (int step = 0; step < 1500; ++step) {
      if (live.size() < 10 + (random() % 30)) {
        const std::size_t size = 1 + (random() % (random() % 3 == 0 ? mib : 80 * mib));
        live.push_back(rig.use_in(pools.at(random() % 2), size));
      } else {
        std::swap(live[random() % live.size()], live.back());
        rig.allocator.record_stream(live.back(), streams.at(random() % 2));
        rig.free(live.back());
        live.pop_back();
      }
      if (step % 100 != 99) continue;
      if (step % 300 == 299) rig.allocator.trim(0);
      Picture described;
      rig.allocator.describe([&](const Notice& notice) { described.apply(notice); });
      ASSERT_EQ(seen, described) << step;
      EXPECT_EQ(seen.held_bytes(), rig.held());
    }
    EXPECT_TRUE(seen.consistent());
    EXPECT_EQ(rig.allocator.stats().counts.loans > 0, strategy == StrategyName::paged);
    EXPECT_EQ(rig.allocator.stats().buffers.all.current(), live.size());
    EXPECT_TRUE(rig.allocator.remove_observer({1, 1}));
  }
}

}  // namespace
}  // namespace snug
