#include "runtime/unasked_release.hpp"
#include "support/eventually.hpp"
#include "support/lines.hpp"
#include "support/rig.hpp"
#include "support/scratch.hpp"
#include "support/threads.hpp"
#include "trace/read.hpp"

namespace snug {
namespace {

// Every other thread has only a native stack.
TEST(StacksOnThreads, EachBufferKeepsItsOwnThroughRecordingsAndDumps) {
  const Scratch scratch;
  const Lines lines;
  Rig rig({.capacity = gib}, {.stacks = true});
  rig.runtime->dumps.start(scratch / "oom.snug");
  rig.runtime->recording.start(scratch / "job.snug", recording::Recording::Creation::at_once);
  on_threads([&](std::size_t index) {
    for (std::uint32_t line = 1; line <= 20; ++line) {
      if (index % 2 == 0) Lines::go_to(line);
      rig.allocator.allocate(index % 2 == 0 ? line : 100, nullptr);
      rig.allocator.free(rig.allocator.allocate(mib, nullptr), nullptr);
    }
    EXPECT_TRUE(fails(Cause::out_of_memory, "state is in",
                      [&] { rig.allocator.allocate(2 * gib, nullptr); }));
  });
  rig.runtime->recording.finish();

  EXPECT_EQ(scratch.names(), (std::set<std::string>{"job.snug", "oom.snug"}));
  for (const char* name : {"job.snug", "oom.snug"}) {
    const Trace trace = read_trace(scratch / name);
    EXPECT_FALSE(trace.events.empty());
    for (const TraceEvent& event : trace.events) {
      const StackId stack = trace.sites[event.site].stack;
      ASSERT_NE(stack, no_stack);
      if (event.size > 20) continue;
      EXPECT_EQ(trace.stacks.frames()[trace.stacks.innermost(trace.stacks.caller(stack))].line,
                event.size);
    }
  }
}

TEST(StacksOnThreads, NothingIsReleasedUnaskedWhileAStackHoldsUpALaunch) {
  static std::atomic<int> stage;
  stage = 0;
  Rig rig({.capacity = gib}, {.stacks = true});
  void* temporary = rig.allocate(64 * mib);
  rig.free(temporary);
  stack_source = []() -> const void* {
    stage = 1;
    wait_until([] { return stage == 2; });
    return nullptr;
  };
  std::jthread program([&] { rig.allocator.allocate(100, nullptr); });
  wait_until([] { return stage == 1; });
  const UnaskedRelease release = release_unasked(
      rig.allocator, unlimited, Deadline::clock::now() + std::chrono::milliseconds(30));
  stage = 2;
  program.join();
  stack_source = nullptr;
  EXPECT_TRUE(release.is_late);
  EXPECT_EQ(release.bytes, 0);
  rig.launch(temporary, 64 * mib, nullptr);
}

}  // namespace
}  // namespace snug
