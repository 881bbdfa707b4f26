// Random programs over the whole API. SNUG_MODEL_SEEDS=FIRST:END runs other seeds, or more of them.
#include <gtest/gtest.h>

#include <cstdlib>
#include <sstream>

#include "model/random_program.hpp"
#include "support/sanitizer.hpp"

namespace snug::model {
namespace {

constexpr std::size_t operations_per_program = 2000;

TEST(Model, NothingOverlapsOrIsReusedEarlyAndTheStatisticsAgree) {
  std::uint64_t first = 0;
  std::uint64_t end = under_sanitizer ? 25 : 300;
  if (const char* chosen = std::getenv("SNUG_MODEL_SEEDS")) {
    char colon = 0;
    std::istringstream(chosen) >> first >> colon >> end;
    ASSERT_TRUE(colon == ':' && first < end) << "SNUG_MODEL_SEEDS is not FIRST:END";
  }
  std::map<std::string_view, std::uint64_t> operations;
  for (std::uint64_t seed = first; seed < end; ++seed) {
    Dice dice(seed);
    RandomProgram program(dice);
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
  if (end - first < 100) return;
  for (const char* operation : {"device",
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
                                "recording"}) {
    EXPECT_GT(operations[operation], 0) << operation;
  }
}

}  // namespace
}  // namespace snug::model
