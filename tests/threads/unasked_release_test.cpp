// Some programs free a temporary just before they launch the kernel that reads it.
#include <future>

#include "runtime/unasked_release.hpp"
#include "support/eventually.hpp"
#include "support/spilling_rig.hpp"

namespace snug {
namespace {

// A release that waits for a launch, which is held up for as long as the pass lives.
struct ReleaseBesideALaunch : SpillingRig {
  explicit ReleaseBesideALaunch(Settings settings)
      : SpillingRig({.capacity = 4 * gib}, std::move(settings)) {}

  template <typename Step>
  std::size_t release_around(const Step& step) {
    std::atomic<int>& held_up = runtime->reclaimer().held_up_launches;
    ++held_up;
    auto release = std::async(std::launch::async, [&] {
      return release_unasked(allocator, unlimited, Deadline::clock::now() + std::chrono::hours(1));
    });
    wait_until([&] { return HeapLock(allocator)->observers.any(); });
    step();
    --held_up;
    return release.get().bytes;
  }
};

class Unasked : public testing::TestWithParam<StrategyName> {};
INSTANTIATE_TEST_SUITE_P(Strategies, Unasked, testing::ValuesIn(strategies),
                         [](const auto& each) { return name_of(each.param); });

TEST_P(Unasked, WaitsForTheLaunchThatFollowsAnEarlierFree) {
  ReleaseBesideALaunch rig({.strategy = GetParam()});
  StreamHandle stream = rig.streams.create_stream();
  void* temporary = rig.allocate(200 * mib, stream);
  rig.free(temporary, stream);
  EXPECT_GE(rig.release_around([&] { rig.launch(temporary, 200 * mib, stream); }), 200 * mib);
  rig.streams.destroy_stream(stream);
}

TEST_P(Unasked, SparesWhatIsFreedMeanwhile) {
  ReleaseBesideALaunch rig({.strategy = GetParam()});
  void* temporary = rig.allocate(200 * mib);
  rig.free(rig.allocate(400 * mib));
  EXPECT_GE(rig.release_around([&] { rig.free(temporary); }), 368 * mib);
  rig.launch(temporary, 200 * mib, nullptr);
  rig.streams.synchronize(nullptr);
}

TEST(UnaskedReleaseOfPages, SparesALoansPagesAndItsAlias) {
  ReleaseBesideALaunch rig({});
  rig.checkerboard(16, 64 * mib);
  void* loan = rig.allocate(192 * mib);
  ASSERT_EQ(rig.counts().loans, 1);
  EXPECT_GE(rig.release_around([&] { rig.free(loan); }), 256 * mib);
  rig.launch(loan, 192 * mib, nullptr);
  rig.streams.synchronize(nullptr);
}

TEST(UnaskedReleaseOfPages, AnExaminedLaunchCountsAsHeldUpUntilItIsQueued) {
  SpillingRig rig;
  const std::atomic<int>& held_up = rig.runtime->reclaimer().held_up_launches;
  {
    spilling::Spilling::Pass pass(rig.runtime->spilling);
    EXPECT_EQ(held_up, 0);
    pass.announce({});
    EXPECT_EQ(held_up, 1);
  }
  EXPECT_EQ(held_up, 0);
}

}  // namespace
}  // namespace snug
