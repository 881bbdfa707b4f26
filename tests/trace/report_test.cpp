#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <random>

#include "trace/builder.hpp"
#include "trace/report/page.hpp"

namespace snug::reporting {
namespace {

// Writes the trace of a job. Its places are functions of "job.py".
class Job {
 public:
  using Id = TraceBuilder::Id;

  StackId stack(const std::vector<Frame>& outermost_first) {
    StackId id = no_stack;
    for (const auto& [function, file, line] : outermost_first) {
      id = stacks_.call(id, stacks_.frame(function, file, line));
    }
    return id;
  }
  Id allocate(const TraceBuilder::Buffer& buffer) {
    builder.allocate_at(++last_, buffer);
    return last_;
  }
  Id allocate(const std::string& place, std::size_t size) {
    return allocate({size, 0, stack({{place, "job.py", 1}})});
  }
  void free(Id id) { builder.free_at(id, {}); }
  void free_all(std::vector<Id>& ids) {
    for (; !ids.empty(); ids.pop_back()) free(ids.back());
  }
  void forward_and_backward() {
    std::vector<Id> activations(12);
    for (Id& id : activations) id = allocate("forward", 16 * mib);
    free_all(activations);
  }
  Trace finish() {
    Trace trace = std::move(builder).finish();
    trace.stacks = std::move(stacks_);
    return trace;
  }

  TraceBuilder builder;

 private:
  Stacks stacks_;
  Id last_ = 0;
};

std::string function_of(const Trace& trace, FrameId frame) {
  return frame == no_frame ? "" : trace.stacks.frames()[frame].function;
}

Census census_at_peak(const Trace& trace) {
  Origins origins(trace);
  return take_census(trace, origins, trace.peak_live_after);
}

using JobStep = std::function<void(Job&, std::size_t)>;

Trace training(std::size_t steps, bool marked, const JobStep& also) {
  Job job;
  job.allocate("weights", gib);
  for (std::size_t step = 0; step < steps; ++step) {
    job.forward_and_backward();
    also(job, step);
    if (marked) job.builder.step();
  }
  return job.finish();
}

Growth growth_of(const Trace& trace) {
  Origins origins(trace);
  return find_growth(trace, origins);
}

std::string leaks_of(const Trace& trace) {
  const Growth growth = growth_of(trace);
  std::string text = name_of(growth.basis);
  for (const Leak& leak : growth.leaks) {
    text += " " + (leak.share ? function_of(trace, leak.share->origin.frame) : "(whole)");
  }
  return text;
}

Overhead overhead_of(const Trace& trace, Contender strategy) {
  const Holding holding = replayed_holding(trace, strategy).value_or(Holding{});
  const Overhead parts = holding.overhead.value_or(Overhead{});
  EXPECT_GT(holding.held.peak, 0U);
  EXPECT_EQ(holding.live + parts.rounding + parts.pending + parts.holes + parts.pooled + parts.idle,
            holding.held.peak);
  return parts;
}

TEST(ReportCurve, IsExactUntilItIsFullAndThenKeepsTheExtremesOfEachStretch) {
  std::mt19937 random(1);
  std::vector<std::size_t> values(5000);
  for (std::size_t& value : values) value = random();
  for (const std::size_t most : {5000U, 999U, 30U}) {
    CurveBuilder builder(0, most);
    for (std::size_t i = 0; i < values.size(); ++i) builder.add(i, values[i]);
    const Curve curve = std::move(builder).finish();
    EXPECT_LE(curve.points.size(), most + 1);
    EXPECT_EQ(curve.stretch == 1, most == values.size());
    std::vector<std::size_t> kept(values.size());
    for (const auto& [after, value] : curve.points) kept[after] = value;
    for (std::size_t i = 0; i < values.size(); i += curve.stretch) {
      const auto stretch = std::span(values).subspan(i, std::min(curve.stretch, values.size() - i));
      const auto [least, greatest] = std::ranges::minmax_element(stretch);
      for (const auto& each : {least, greatest, stretch.end() - 1}) {
        ASSERT_EQ(kept[i + static_cast<std::size_t>(each - stretch.begin())], *each);
      }
    }
  }
}

TEST(ReportOrigins, AreNamedByTheFrameThatTellsMost) {
  const std::string packages = "/env/lib/python3.12/site-packages/";
  const Frame wrapper{"_call_impl", packages + "torch/nn/modules/module.py"};
  const Frame linear{"linear", packages + "torch/nn/modules/linear.py"};
  const Frame unwinder{"torch::unwind::unwind()"};
  const Frame node{"torch::autograd::generated::MmBackward0::apply(int)"};
  const std::vector<std::pair<std::vector<Frame>, std::string>> cases{
      {{{"main", "a.py"}, {"own", "/home/torch/b.py"}, wrapper, linear, unwinder}, "own linear"},
      {{{"own", "a.py"}, {"bert", packages + "transformers/bert.py"}, wrapper, linear}, "own bert"},
      {{{"own", R"(C:\a.py)"}, {"sum", R"(C:\env\Lib\site-packages\torch\a.py)"}}, "own sum"},
      {{{"cell", "<ipython-input-3>"}, {"copy", "/usr/lib/python3.12/copy.py"}}, "cell copy"},
      {{{"own", "a.py"}, {"nn.Module: Linear_0"}, {"aten::linear"}, {"aten::empty"}},
       "own aten::linear"},
      {{{"clone"}, node, {"at::_ops::mm::call()"}, unwinder},
       node.function + " at::_ops::mm::call()"},
      {{{"main"}, {"solve(int)", "solver.cpp"}, {"c10::malloc()"}, unwinder}, "solve(int) "},
  };
  for (const auto& [frames, expected] : cases) {
    Job job;
    job.allocate({1, 0, job.stack(frames)});
    const Trace trace = job.finish();
    const Origin origin = census_at_peak(trace).origins.rows.at(0).origin;
    EXPECT_EQ(function_of(trace, origin.frame) + " " + function_of(trace, origin.callee), expected);
  }
}

TEST(ReportCensus, GroupsByLineSizePoolAndAge) {
  Job job;
  for (std::uint32_t caller = 1; caller <= 7; ++caller) {
    job.allocate({caller * mib, 0, job.stack({{"main", "a.py", caller}, {"layer", "a.py", 99}})});
  }
  for (const TraceBuilder::Id pool : {1U, 2U}) {
    job.builder.pool(pool).tag = "cache";
    job.allocate({.size = (3 + pool) * mib, .pool = pool});
  }
  job.allocate({4 * mib});
  job.builder.inherit_for_good({10 * mib});
  const Trace trace = job.finish();
  const Census census = census_at_peak(trace);
  const std::vector<OriginShare>& rows = census.origins.rows;

  ASSERT_EQ(rows.size(), 4U);
  EXPECT_EQ(census.total.bytes, trace.peak_live);
  EXPECT_EQ(rows[0].tally.bytes, 28 * mib);
  EXPECT_EQ(rows[0].parts.rows.at(0).tally.bytes, 7 * mib);
  EXPECT_EQ(rows[0].parts.others.bytes, 3 * mib);
  EXPECT_TRUE(rows[1].origin.before);
  EXPECT_EQ(census.before.bytes, 10 * mib);
  EXPECT_EQ(rows[2].tally.bytes, 9 * mib);
  EXPECT_EQ(rows[3].origin.size_bits, 23);
  ASSERT_EQ(census.pools.rows.size(), 2U);
  EXPECT_EQ(census.pools.rows[1].tally.bytes, 9 * mib);
}

TEST(ReportGrowth, FindsLeaksWithTheirRates) {
  for (const std::size_t steps : {4U, 16U, 100U}) {
    const Trace trace = training(steps, true, [](Job& job, std::size_t step) {
      job.allocate("slow", 512);
      job.allocate("fast", mib);
      if (step == 0) job.allocate("optimizer", 2 * gib);
    });
    EXPECT_EQ(leaks_of(trace), "steps fast slow");
    EXPECT_DOUBLE_EQ(growth_of(trace).rate, mib + 512);
  }
}

TEST(ReportGrowth, FindsLeaksThatAreLateOrNowAndThenOrReallocated) {
  Job::Id history = 0;
  const Trace trace = training(100, true, [&](Job& job, std::size_t step) {
    if (step >= 60) job.allocate("late", 4 * mib);
    if (step % 10 == 0) job.allocate("seldom", 2 * mib);
    if (step > 0) job.free(history);
    history = job.allocate("history", step * kib);
  });
  EXPECT_EQ(leaks_of(trace), "steps late seldom history");

  const Trace bare = training(40, true, [&](Job& job, std::size_t step) {
    if (step > 0) job.free(history);
    history = job.allocate({std::size_t{1} << step});
  });
  EXPECT_EQ(leaks_of(bare), "steps (whole)");
}

TEST(ReportGrowth, IsNotFooledByWarmUpsBatchesOrLogsThatAreCleared) {
  for (const std::size_t steps : {9U, 12U, 200U}) {
    for (const bool marked : {true, false}) {
      std::vector<Job::Id> batch;
      std::vector<Job::Id> log;
      const Trace trace = training(steps, marked, [&](Job& job, std::size_t step) {
        if (step < steps * 2 / 3) job.allocate("warm-up", mib);
        if (step == 1 || step == steps - 1) job.allocate("twice", mib);
        job.free_all(batch);
        batch.push_back(job.allocate("batch", (step + 5 < steps ? 1 : step + 2) * kib));
        if (step % 3 == 0) job.free_all(log);
        log.push_back(job.allocate("log", kib));
      });
      EXPECT_EQ(leaks_of(trace), marked ? "steps" : "windows") << steps;
    }
  }
}

TEST(ReportGrowth, WithoutStepsUsesWindowsOrSaysThatItCannotTell) {
  const JobStep leak = [](Job& job, std::size_t /*step*/) { job.allocate("leak", mib); };
  EXPECT_EQ(leaks_of(training(50, false, leak)), "windows leak");
  EXPECT_EQ(leaks_of(training(3, true, leak)), "too_few_steps");
  EXPECT_EQ(leaks_of(training(1, false, leak)), "too_few_events");

  std::vector<Job::Id> kept;
  const Trace torn_down = training(10, false, [&](Job& job, std::size_t step) {
    kept.push_back(job.allocate("leak", mib));
    if (step == 9) job.free_all(kept);
  });
  EXPECT_EQ(leaks_of(torn_down), "windows leak");

  for (const bool backward : {false, true}) {
    Job job;
    std::vector<Job::Id> activations(100);
    for (Job::Id& id : activations) {
      job.free(job.allocate("scores", 16 * mib));
      id = job.allocate("activation", 8 * mib);
    }
    for (; backward && !activations.empty(); activations.pop_back()) {
      for (int i = 0; i < 8; ++i) job.free(job.allocate("scratch", 16 * mib));
      job.allocate("gradient", mib);
      job.free(activations.back());
    }
    EXPECT_EQ(leaks_of(job.finish()), "no_repetition");
  }
}

TEST(ReportHolding, CountsRoundingAndHoles) {
  Job job;
  const Job::Id first = job.allocate({8 * mib});
  job.allocate({(3 * mib) - 100});
  job.free(first);
  job.allocate({40 * mib});
  const Overhead parts = overhead_of(job.finish(), Contender::segments);
  EXPECT_EQ(parts.rounding, 100U);
  EXPECT_EQ(parts.holes, 17 * mib);  // Of a segment of 20 MiB.
  EXPECT_EQ(parts.idle, 0U);
}

TEST(ReportHolding, CountsWhatATrimWouldFreeAndWhatPoolsKeep) {
  Job job;
  job.builder.pool(1).keeps_pages = true;
  job.free(job.allocate({.size = 24 * mib, .pool = 1}));
  job.free(job.allocate({12 * mib}));
  job.allocate({40 * mib});
  const Trace trace = job.finish();
  for (const Fit& fit : every_strategy()) {
    const Overhead parts = overhead_of(trace, fit.strategy);
    const bool is_model = fit.strategy == Contender::expandable;
    EXPECT_EQ(parts.pooled, is_model ? 40 * mib : 24 * mib) << name_of(fit.strategy);
    EXPECT_EQ(parts.idle, is_model || fit.strategy == Contender::paged ? 0 : 12 * mib);
  }
}

TEST(Report, LeavesOutTheSearchForALongTrace) {
  const Trace trace = training(2, true, [](Job& /*job*/, std::size_t /*step*/) {});
  EXPECT_EQ(analyse(trace).strategies.at(0).fit.bytes, trace.peak_live);
  const Report report = analyse(trace, {}, trace.events.size() - 1);
  EXPECT_FALSE(report.fitted);
  EXPECT_FALSE(report.strategies.at(0).fit.bytes);
  EXPECT_TRUE(report.strategies.at(0).holding);
}

// Every curve is full of the longest numbers, and every byte of text takes six.
TEST(ReportPage, StaysUnderTenMegabytesAtItsWorst) {
  Job job;
  std::uint32_t line = 0;
  for (std::size_t row = 0; row < census_rows + 10; ++row) {
    std::vector<Frame> frames(170, {std::string(250, '<'), std::string(250, '\1')});
    for (Frame& frame : frames) frame.line = ++line;
    job.allocate({mib, 0, job.stack(frames)});
  }
  Trace trace = job.finish();
  trace.warnings.assign(5000, std::string(5000, '<'));
  Report report = analyse(trace, {}, 0);
  const auto fill = [](Curve& curve, std::size_t points) {
    curve.points.resize(points + 1);
    for (std::size_t i = 0; i <= points; ++i) curve.points[i] = {i * 10'000, unlimited};
  };
  fill(report.live, live_points);
  fill(report.live_before, held_points);
  Holding full;
  fill(full.held, held_points);
  report.recorded = full;
  for (StrategyReport& each : report.strategies) each.holding = full;
  report.at_failure = report.at_peak;
  EXPECT_LT(render_page(trace, report, "trace").size(), 9'000'000U);
}

TEST(Report, NothingIsSaidToHoldLessThanItNeeds) {
  const auto shown = [](std::size_t held, std::size_t least) {
    reporting::Holding holding;
    holding.held.peak = held;
    const reporting::StrategyReport report{{Contender::paged, least}, holding};
    return std::pair(report.peak().value_or(0), report.least().value_or(0));
  };
  EXPECT_EQ(shown(8 * mib, 6 * mib), std::pair(8 * mib, 6 * mib));
  EXPECT_EQ(shown(7 * mib, 8 * mib), std::pair(7 * mib, 7 * mib));
  EXPECT_EQ(shown(8 * mib, 10 * mib), std::pair(10 * mib, 10 * mib));
}

}  // namespace
}  // namespace snug::reporting
