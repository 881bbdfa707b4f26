#include <gtest/gtest.h>

#include <thread>

#include "support/instance.hpp"
#include "support/scratch.hpp"
#include "trace/player.hpp"
#include "trace/read.hpp"
#include "trace/replay.hpp"

namespace snug {
namespace {

TEST(Recording, KeepsTheTrueOrderOfThreads) {
  const Scratch scratch;
  Instance runtime(Settings{.backend = "host"});
  runtime.recording.start(scratch / "job.snug", recording::Recording::Creation::on_first_request);
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (std::size_t i = 1; i <= 3000; ++i) {
        runtime.free(runtime.heaps.at(0).allocate(i * 4099 % 70'001, nullptr), nullptr);
      }
    });
  }
  threads.clear();
  runtime.recording.finish();
  const Trace trace = read_trace(scratch / "job.snug");
  EXPECT_EQ(trace.allocations, 12'000);
  EXPECT_EQ(replay(trace, *simulate({}, tib)).peaks.live,
            runtime.heaps.at(0).stats().live.all.peak());
}

}  // namespace
}  // namespace snug
