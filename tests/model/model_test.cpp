// Random programs over the whole API. SNUG_MODEL_SEEDS=FIRST:END runs other seeds, or more of them.
#include <gtest/gtest.h>

#include <cstdlib>
#include <sstream>

#include "model/random_program.hpp"
#include "support/sanitizer.hpp"

namespace snug::model {
namespace {

constexpr std::size_t operations_per_program = 2000;

// Each of the `expected` things must have happened, if there are enough programs.
void run_programs(bool spills, std::uint64_t end, std::initializer_list<const char*> expected,
                  bool reclaims = false) {
  std::uint64_t first = 0;
  if (const char* chosen = std::getenv("SNUG_MODEL_SEEDS")) {
    char colon = 0;
    std::istringstream(chosen) >> first >> colon >> end;
    ASSERT_TRUE(colon == ':' && first < end) << "SNUG_MODEL_SEEDS is not FIRST:END";
  }
  std::map<std::string_view, std::uint64_t> operations;
  for (std::uint64_t seed = first; seed < end; ++seed) {
    Dice dice(seed);
    RandomProgram program(dice, spills);
    if (reclaims) program.allow_idle_reclaim();
    try {
      program.run(operations_per_program);
    } catch (const std::exception& error) {
      FAIL() << "seed " << seed << ", operation " << program.done() << ": " << error.what();
    }
    for (const auto& [operation, count] : program.user().operations())
      operations[operation] += count;
    operations["all"] += program.done();
  }
  for (const auto& [operation, count] : operations) fmt::print("{:>12} {}\n", count, operation);
  if (end - first < (reclaims ? 3 : 100)) return;
  for (const char* operation : expected) EXPECT_GT(operations[operation], 0) << operation;
}

TEST(Model, NothingOverlapsOrIsReusedEarlyAndTheStatisticsAgree) {
  run_programs(/*spills=*/false, under_sanitizer ? 25 : 300,
               {"device",
                "managed",
                "pinned",
                "write-combined",
                "loan",
                "shortage",
                "hook",
                "limit",
                "failure",
                "deferred free",
                "fill",
                "copy",
                "prefetch",
                "captured allocation",
                "allocation at an address",
                "graph launch",
                "sleep",
                "sleep without contents",
                "import",
                "recording"});
}

// Few, since each release begins with a nap.
TEST(Model, IdleReclaimReleasesNothingThatIsInUse) {
  run_programs(/*spills=*/false, under_sanitizer ? 6 : 16, {"idle reclaim"}, /*reclaims=*/true);
  run_programs(/*spills=*/true, under_sanitizer ? 3 : 6, {"idle reclaim"}, /*reclaims=*/true);
}

TEST(Model, SpillingLosesNoByteAndMovesNoPageThatIsInUse) {
  run_programs(/*spills=*/true, under_sanitizer ? 12 : 120,
               {"spill", "move", "move on request", "move of a freed temporary", "late move",
                "loan", "shortage", "hook", "limit", "failure", "copy", "graph launch", "sleep",
                "import", "recording"});
}

}  // namespace
}  // namespace snug::model
