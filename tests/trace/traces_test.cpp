// How much memory the traces of real jobs need on `sim`.
#include <cmath>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "support/rig.hpp"
#include "trace/expandable/replay.hpp"
#include "trace/read.hpp"
#include "trace/replay.hpp"

namespace snug {
namespace {

double held_over_live(const Replay& result) {
  return static_cast<double>(result.peaks.held) / static_cast<double>(result.peaks.live);
}

TEST(RealTraces, HoldLittleMoreThanIsLive) {
  for (const sim::Options& machine : {sim::Options{}, without_aliases()}) {
    double log_sum = 0;
    int count = 0;
    for (const auto& file : std::filesystem::directory_iterator("bench/traces")) {
      if (file.path().extension() != ".gz") continue;
      Rig rig(machine);
      const Trace trace = read_trace(file.path());
      const Replay result = replay(trace, *rig.runtime);
      EXPECT_FALSE(result.out_of_memory) << file.path();
      EXPECT_EQ(result.peak_by_driver, result.peaks.held) << file.path();
      // Without aliases, four streams would have to trade pages in every step to stay tight.
      const double most_by_trading = trace.streams > 1 ? 1.5 : 1.04;
      EXPECT_LE(held_over_live(result), machine.traits.can_alias ? 1.02 : most_by_trading)
          << file.path();
      log_sum += std::log(held_over_live(result));
      ++count;
    }
    ASSERT_EQ(count, 8);
    EXPECT_LE(std::exp(log_sum / count), machine.traits.can_alias ? 1.011 : 1.06);
  }
}

TEST(RealTraces, FitInLittleMoreThanIsLive) {
  int count = 0;
  for (const auto& file : std::filesystem::directory_iterator("bench/traces")) {
    if (file.path().extension() != ".gz") continue;
    const Trace trace = read_trace(file.path());
    Rig rig({.capacity = trace.peak_live + (trace.peak_live / (trace.streams > 1 ? 50 : 100))});
    EXPECT_FALSE(replay(trace, *rig.runtime).out_of_memory) << file.path();
    ++count;
  }
  EXPECT_EQ(count, 8);
}

void expect_to_hold_as(std::string_view peer, const std::function<Replay(const Trace&)>& play) {
  std::ifstream table("bench/traces/peers.tsv");
  int count = 0;
  for (std::string line; std::getline(table, line);) {
    std::string trace;
    std::string allocator;
    double skipped = 0;
    double peer_mib = 0;
    std::istringstream(line) >> trace >> allocator >> skipped >> skipped >> peer_mib;
    if (allocator != peer) continue;
    const Replay result = play(read_trace("bench/traces/" + trace + ".csv.gz"));
    EXPECT_NEAR(static_cast<double>(result.peaks.held) / mib, peer_mib, peer_mib / 1000) << trace;
    ++count;
  }
  EXPECT_EQ(count, 8);
}

TEST(RealTraces, SegmentsHoldWhatPyTorchDoes) {
  expect_to_hold_as(
      "native", [](const Trace& trace) { return replay(trace, *Rig({}, with_segments).runtime); });
}

TEST(RealTraces, TheModelHoldsWhatExpandableSegmentsDo) {
  expect_to_hold_as("expandable", [](const Trace& trace) { return expandable::replay(trace); });
}

TEST(RealTraces, ARepeatingJobStopsCallingTheDriver) {
  Trace trace = read_trace("bench/traces/gpt2_train.csv.gz");
  const auto driver_calls = [&] {
    Rig rig;
    return replay(trace, *rig.runtime).driver_calls;
  };
  const std::uint64_t whole = driver_calls();
  int steps = 0;
  std::erase_if(trace.events, [&](const TraceEvent& event) {
    steps += event.action == Action::step ? 1 : 0;
    return steps >= 5;
  });
  EXPECT_EQ(driver_calls(), whole);
}

}  // namespace
}  // namespace snug
