// Call stacks, from the request to the message and to the files.
#include "support/lines.hpp"
#include "support/rig.hpp"
#include "support/scratch.hpp"
#include "trace/read.hpp"
#include "trace/verdict.hpp"

namespace snug {
namespace {

std::string message_on(Rig& rig, std::size_t size) {
  try {
    rig.allocate(size);
  } catch (const Failure& failure) {
    return failure.what();
  }
  return "it did not fail";
}

testing::AssertionResult has(const std::string& text, const std::string& words) {
  return text.find(words) != std::string::npos ? testing::AssertionSuccess()
                                               : testing::AssertionFailure() << text;
}

std::string stack_in_words(const Trace& trace, const TraceEvent& event) {
  std::string words;
  for (StackId id = trace.sites[event.site].stack; id != no_stack; id = trace.stacks.caller(id)) {
    const Frame& frame = trace.stacks.frames()[trace.stacks.innermost(id)];
    words += fmt::format("{}:{} ", frame.function, frame.line);
  }
  return words;
}

TEST(Stacks, TheMessageNamesTheLinesWithMostLiveAndAwake) {
  const Lines lines;
  Rig rig({.capacity = gib}, {.stacks = true});
  for (std::uint32_t line = 1; line <= 4; ++line) {
    Lines::go_to(line, line == 4 ? "a\x1b[2J" : "step");
    rig.allocate(10 * mib * line);
  }
  Lines::go_to(2);
  rig.use_in(rig.new_pool(), 30 * mib);
  rig.free(rig.allocate(200 * mib));
  Lines::go_to(5);
  rig.use_in(rig.new_pool({.tag = "weights"}), 100 * mib);
  rig.runtime->sleeping.sleep("weights", false);
  EXPECT_TRUE(has(message_on(rig, gib),
                  " The lines that hold the most: job/a.py:2 in step, 50.00 MiB in 2 buffers; "
                  "job/a.py:4 in a\\x1b[2J, 40.00 MiB in 1 buffer; "
                  "job/a.py:3 in step, 30.00 MiB in 1 buffer."));
  rig.runtime->sleeping.wake("weights");
  EXPECT_TRUE(has(message_on(rig, gib), "most: job/a.py:5 in step, 100.00 MiB"));
}

TEST(Stacks, ARecordingHasThoseOfEarlierBuffersAndOfFailuresOnEachDevice) {
  const Scratch scratch;
  const Lines lines;
  Rig rig({.devices = 2, .capacity = gib}, {.stacks = true});
  Lines::go_to(1);
  rig.allocate(mib);
  rig.runtime->recording.start(scratch / "job.snug", recording::Recording::Creation::at_once);
  Lines::go_to(2);
  rig.runtime->heaps.at(1).allocate(mib, nullptr);
  rig.allocate(mib);
  Lines::go_to(3);
  message_on(rig, gib);
  rig.runtime->recording.finish();

  const Trace first = read_trace(scratch / "job.snug", TraceDevice{.index = 0});
  EXPECT_EQ(stack_in_words(first, first.events.at(0)), "empty:5 step:1 main:9 ");
  EXPECT_EQ(stack_in_words(first, first.events.at(1)), "empty:5 step:2 main:9 ");
  EXPECT_EQ(stack_in_words(first, first.failures.at(0).request), "empty:5 step:3 main:9 ");
  const Trace second = read_trace(scratch / "job.snug", TraceDevice{.index = 1});
  EXPECT_EQ(stack_in_words(second, second.events.at(0)), "empty:5 step:2 main:9 ");
}

TEST(Stacks, ANativeStackIsNamedByTheProgramsOwnFunction) {
  const StackNode* stack = push_frame(nullptr, "main", "/src/solver.cu", 9);
  stack = push_frame(stack, "Mat::create(snug::Allocator&)", "/src/mat.cu", 7);
  stack = push_frame(stack, "resize", "/usr/include/c++/12/vector", 1);
  stack = push_frame(stack, "void* thrust::malloc(unsigned long)", "./solver", 0);
  stack = push_frame(push_frame(stack, "cudaMalloc", "./solver", 0), "0x4f00", "./solver", 0);
  EXPECT_EQ(short_name_of(*stack->line), "src/mat.cu:7 in Mat::create");
}

struct Predicament {
  Blame blame;
  const char* words;
  Settings settings;
  std::size_t request;
  void (*prepare)(Rig&);
};

TEST(OomDump, TheReportAndTheMessageGiveTheSameVerdict) {
  const std::vector<Predicament> all{
      {Blame::demand,
       "needs more memory than it has, and fragmentation is not to blame",
       {},
       600 * mib,
       [](Rig& rig) { rig.allocate(500 * mib); }},
      {Blame::limit,
       "The limit is to blame, since the device has room. Raise hard_limit to at least 202.00 MiB",
       {.hard_limit = 128 * mib},
       101 * mib,
       [](Rig& rig) { rig.allocate(100 * mib); }},
      {Blame::full,
       "needs more memory than it has: hardly any is lost to fragmentation. Raise hard_limit",
       {.hard_limit = 512 * mib},
       mib,
       [](Rig& rig) {
         rig.allocate(510 * mib);
         rig.checkerboard(4, 512 * kib);
       }},
      {Blame::fragmentation,
       "Fragmentation is to blame",
       {.hard_limit = 16 * mib},
       4 * mib,
       [](Rig& rig) { rig.checkerboard(32, 512 * kib); }},
      {Blame::limit,
       "Raise hard_limit to at least 4.00 MiB",
       {.hard_limit = 2 * mib},
       100,
       [](Rig& rig) {
         for (int i = 0; i < 4096; ++i) rig.allocator.allocate(100, nullptr);
       }},
      {Blame::pools,
       "Pools keep 600.00 MiB",
       {},
       600 * mib,
       [](Rig& rig) { rig.free(rig.use_in(rig.new_pool({.pin = Pin::pages}), 600 * mib)); }},
  };
  for (const Predicament& each : all) {
    const Scratch scratch;
    Rig rig({.capacity = gib}, each.settings);
    rig.runtime->dumps.start(scratch / "oom.snug");
    each.prepare(rig);
    const std::string message = message_on(rig, each.request);
    EXPECT_TRUE(has(message, each.words));
    EXPECT_TRUE(has(message, fmt::format("state is in '{}'", scratch / "oom.snug")));
    const Trace state = read_trace(scratch / "oom.snug");
    EXPECT_EQ(state.warnings, std::vector<std::string>());
    EXPECT_EQ(judge(state).value_or(Verdict()).blame, each.blame) << each.words;
  }
}

TEST(OomDump, HasTheLastFailureAndTellsHolesFromIdleCache) {
  const Scratch scratch;
  const Lines lines;
  for (const StrategyName strategy : {StrategyName::paged, StrategyName::segments}) {
    Rig rig({.capacity = gib}, {.strategy = strategy, .stacks = true});
    rig.runtime->dumps.start(scratch / "oom.snug");
    Lines::go_to(1);
    rig.allocate(1000);
    message_on(rig, 2 * gib);
    rig.free(rig.allocate(64 * mib));
    message_on(rig, 3 * gib);
    EXPECT_EQ(scratch.names(), std::set<std::string>{"oom.snug"});
    const Trace trace = read_trace(scratch / "oom.snug");
    EXPECT_EQ(trace.failures.at(0).request.size, 3 * gib);
    EXPECT_EQ(stack_in_words(trace, trace.events.at(0)), "empty:5 step:1 main:9 ");
    const Overhead parts = trace.state.value_or(Overhead());
    EXPECT_EQ(std::tuple(parts.rounding, parts.holes, parts.idle),
              std::tuple(24, (2 * mib) - 1024, 64 * mib));
  }
}

TEST(OomDump, AWakeThatFailsHalfwayIsNoFragmentation) {
  const Scratch scratch;
  Rig rig({.capacity = gib}, {.hard_limit = 100 * mib});
  rig.runtime->dumps.start(scratch / "oom.snug");
  for (int pool = 0; pool < 2; ++pool) rig.use_in(rig.new_pool({.tag = "weights"}), 40 * mib);
  rig.runtime->sleeping.sleep("weights", false);
  rig.allocate(40 * mib);
  EXPECT_TRUE(fails(Cause::out_of_memory, "The limit is to blame",
                    [&] { rig.runtime->sleeping.wake("weights"); }));
  const Trace trace = read_trace(scratch / "oom.snug");
  EXPECT_EQ(judge(trace).value_or(Verdict()).blame, Blame::limit);
  EXPECT_EQ(trace.state.value_or(Overhead{.holes = 1}).holes, 0);
}

TEST(OomDump, AStoredOneWithStacksOpensWhole) {
  const Trace trace = read_trace("tests/trace/fixtures/dump_with_stacks.snug");
  std::map<std::size_t, std::string> stacks;
  for (const TraceEvent& event : trace.events) stacks[event.size] = stack_in_words(trace, event);
  EXPECT_EQ(stacks, (decltype(stacks){{1000, "step:1 main:9 "}, {10 * mib, "step:2 main:9 "}}));
  EXPECT_EQ(stack_in_words(trace, trace.failures.at(0).request), "step:3 main:9 ");
  EXPECT_EQ(trace.state.value_or(Overhead()).rounding, 24);
  EXPECT_EQ(judge(trace).value_or(Verdict()).blame, Blame::limit);
}

TEST(OomDump, AFileThatCannotBeWrittenLeavesTheErrorWhatItIs) {
  const Scratch scratch;
  Rig rig({.capacity = gib});
  rig.runtime->dumps.start(scratch / "oom.snug");
  std::ofstream(scratch / "oom.snug") << "notes";
  EXPECT_TRUE(fails(Cause::out_of_memory, "state was not saved", [&] { rig.allocate(2 * gib); }));
  EXPECT_EQ(bytes_of_file(scratch / "oom.snug"), "notes");
}

TEST(ShortMemory, ALimitBelowOnePageIsNamed) {
  Rig rig({}, {.hard_limit = mib});
  EXPECT_TRUE(has(message_on(rig, 1000), "below one page, which has 2.00 MiB. Raise hard_limit"));
}

}  // namespace
}  // namespace snug
