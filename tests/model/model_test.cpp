// Random programs on simulated machines. SNUG_MODEL_SEEDS=N runs more of them.
#include <cstdlib>

#include "model/random_user.hpp"

namespace snug {
namespace {

struct Scenario {
  const char* name = "";
  sim::Options machine;
  Settings settings;
  Kind kind = Kind::device;
  bool inject_failures = false;
};

sim::Options with_small_ranges() {
  sim::Options options{.capacity = gib};
  options.traits.range_size = 64 * mib;
  return options;
}

class Model : public testing::TestWithParam<Scenario> {};

TEST_P(Model, NothingOverlapsOrIsReusedEarlyAndTheBooksBalance) {
  const char* chosen = std::getenv("SNUG_MODEL_SEEDS");
  const std::uint64_t seeds = chosen != nullptr ? std::strtoull(chosen, nullptr, 10) : 8;
  const Scenario& scenario = GetParam();
  std::uint64_t loans = 0;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    Rig rig(scenario.machine, scenario.settings, scenario.kind);
    RandomUser user(rig, seed, scenario.inject_failures);
    int step = 0;
    try {
      for (; step < 4000; ++step) user.step();
      user.finish();
    } catch (const std::exception& error) {
      FAIL() << "seed " << seed << ", step " << step << ": " << error.what();
    }
    loans += rig.allocator.stats().counts.loans;
  }
  EXPECT_EQ(loans > 0, scenario.machine.traits.can_alias && scenario.kind == Kind::device &&
                           scenario.settings.strategy == StrategyName::automatic);
}

INSTANTIATE_TEST_SUITE_P(
    Sim, Model,
    testing::Values(
        Scenario{.name = "Roomy"},
        Scenario{.name = "FullDevice", .machine = {.capacity = 512 * mib}},
        Scenario{.name = "HardLimit", .settings = {.hard_limit = 601 * mib}},
        Scenario{.name = "ReleaseThreshold", .settings = {.release_threshold = 128 * mib}},
        Scenario{.name = "SmallRanges", .machine = with_small_ranges()},
        Scenario{.name = "NoAliases", .machine = without_aliases({.capacity = 768 * mib})},
        Scenario{.name = "FailingDriver",
                 .machine = with_small_ranges(),
                 .settings = {.release_threshold = 400 * mib},
                 .inject_failures = true},
        Scenario{.name = "FailingDriverNoAliases",
                 .machine = without_aliases({.capacity = gib}),
                 .inject_failures = true},
        Scenario{.name = "SoftAndCacheLimits",
                 .settings = {.memory_limit = 500 * mib, .cache_limit = 300 * mib}},
        Scenario{.name = "RecycledIds", .machine = {.capacity = gib, .stream_ids = false}},
        Scenario{.name = "RecycledIdsFailingDriver",
                 .machine = {.capacity = gib, .stream_ids = false},
                 .inject_failures = true},
        Scenario{.name = "Segments", .machine = {.capacity = gib}, .settings = with_segments},
        Scenario{.name = "SegmentsRecycledIds",
                 .machine = {.capacity = 2 * gib, .stream_ids = false},
                 .settings = with_segments},
        Scenario{.name = "SegmentsFailingDriver",
                 .machine = {.capacity = gib, .misalignment = 256},
                 .settings = with_segments,
                 .inject_failures = true},
        Scenario{.name = "Buffers",
                 .settings = {.strategy = StrategyName::buffers, .hard_limit = gib}},
        Scenario{.name = "BuffersFailingDriver",
                 .machine = {.capacity = gib, .stream_ids = false},
                 .settings = with_buffers,
                 .inject_failures = true},
        Scenario{.name = "Pinned", .machine = {.capacity = gib}, .kind = Kind::pinned},
        Scenario{.name = "Managed",
                 .machine = {.stream_ids = false},
                 .settings = {.hard_limit = gib},
                 .kind = Kind::managed}),
    [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace snug
