// What spilling costs on kinds of jobs, by the simulated machine's clock.
#include <random>

#include "support/rig.hpp"

namespace snug {
namespace {

constexpr std::size_t policy_card = 8 * gib;

class SpillingJob {
 public:
  using Buffer = Span;
  static constexpr std::size_t streams = 1;  // Passes over its data.
  static constexpr std::size_t rereads = 40;

  explicit SpillingJob(std::size_t capacity = policy_card)
      : rig({.capacity = capacity}, {.spill = 64 * gib}) {}

  Buffer allocate(std::size_t size) { return {to_address(rig.allocate(size)), size}; }
  void free(Buffer buffer) { rig.free(to_pointer(buffer.address)); }

  std::vector<Buffer> load(std::size_t bytes, std::size_t each) {
    std::vector<Buffer> weights;
    while (weights.size() < bytes / each) {
      launch({weights.emplace_back(allocate(each))}, streams, Launch::Kind::transfer);
    }
    return weights;
  }

  void launch(const std::vector<Buffer>& buffers, std::size_t passes = rereads,
              Launch::Kind kind = Launch::Kind::kernel) {
    std::vector<Address> words(buffers.size());
    std::ranges::transform(buffers, words.begin(), &Buffer::address);
    spilling::Spilling::Pass pass(rig.runtime->spilling);
    if (rig.runtime->spilling.count_launch())
      pass.announce({kind, static_cast<std::uint32_t>(passes), words});
    for (const Buffer& each : buffers) rig.device.launch(nullptr, each.address, each.size, passes);
  }

  void forward(const std::vector<Buffer>& weights, std::size_t passes) {
    for (const Buffer& weight : weights) {
      const Buffer result = allocate(64 * kib);
      launch({weight, result}, passes);
      free(result);
    }
  }

  void train(const std::vector<Buffer>& weights, std::size_t activation) {
    std::vector<Buffer> saved{allocate(activation)};
    for (const Buffer& weight : weights) {
      const Buffer temporary = allocate(activation);
      launch({saved.back(), weight, temporary});
      launch({temporary, saved.emplace_back(allocate(activation))}, streams);
      free(temporary);
    }
    for (const Buffer& weight : std::vector(weights.rbegin(), weights.rend())) {
      const Buffer above = saved.back();
      saved.pop_back();
      const Buffer gradient = allocate(activation);
      launch({above, saved.back(), gradient}, streams);
      launch({gradient, weight});
      free(above);
      free(gradient);
    }
    free(saved.back());
  }

  // In milliseconds.
  template <typename Work>
  double time(const Work& work) {
    rig.streams.synchronize(nullptr);
    const auto start = rig.streams.clock();
    work();
    rig.streams.synchronize(nullptr);
    return milliseconds(rig.streams.clock() - start);
  }
  static double crossing(std::size_t bytes) {
    return milliseconds(sim::Clock::cost(sim::Clock::on_link, bytes));
  }
  static double on_device(std::size_t bytes) {
    return milliseconds(sim::Clock::cost(sim::Clock::on_device, bytes));
  }
  [[nodiscard]] Stats stats() const { return rig.allocator.stats(); }

  Rig rig;

 private:
  static double milliseconds(sim::Clock::Time time) {
    return std::chrono::duration<double, std::milli>(time).count();
  }
};

// The time of the last of some steps, and the live peak.
std::pair<double, std::size_t> steady_training(std::size_t capacity) {
  SpillingJob job(capacity);
  const auto weights = job.load(2 * gib, 16 * mib);
  double took = 0;
  for (int step = 0; step < 5; ++step) took = job.time([&] { job.train(weights, 60 * mib); });
  return {took, job.stats().live.all.peak()};
}

TEST(SpillingCost, TrainingTakesUnderThreeCrossingsMore) {
  const auto [roomy, peak] = steady_training(64 * gib);
  for (const std::size_t tenths : {8U, 5U}) {
    const std::size_t room = align_down(peak / 10 * tenths, 2 * mib);
    const double extra = steady_training(room).first - roomy;
    EXPECT_LT(extra, 3 * SpillingJob::crossing(peak - room)) << tenths;
  }
}

// No hole is large enough for a request, and few have a whole page to lend.
TEST(SpillingCost, ARequestDoesNotKeepSpillingForALoanThatNeverComes) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    SpillingJob job;
    std::mt19937 dice(seed);
    const auto make = [&](std::size_t size) { return job.load(size, size).front(); };
    const auto make_large = [&] { return make((600 + (dice() % 2400)) * mib); };
    make(30 * mib);
    std::vector<Span> holes;
    for (int i = 0; i < 135; ++i) {
      holes.push_back(make((40 * mib) + 512));
      make(91 * mib / 2);
    }
    Span large = make_large();
    for (const Span& hole : holes) job.free(hole);
    for (int i = 0; i < 60; ++i) {
      if (dice() % 3 == 0) {
        job.free(large);
        large = make_large();
      }
      make((41 * mib) + (dice() % (80 * mib)));
    }
    EXPECT_GT(job.stats().counts.moves, 0);
    EXPECT_LT(job.stats().spilled.peak(), job.stats().live.all.peak()) << seed;
  }
}

TEST(SpillingCost, AfterOneLongBatchTheJobIsBackAtItsSpeedAndNothingIsSpilled) {
  SpillingJob job;
  const auto weights = job.load(2 * gib, 16 * mib);
  const auto step = [&] { job.train(weights, 30 * mib); };
  step();
  const double usual = job.time(step);
  job.train(weights, 110 * mib);
  ASSERT_GT(job.stats().spilled.peak(), policy_card * 9 / 10);
  for (int i = 0; i < 2; ++i) step();
  EXPECT_LT(job.time(step), 1.02 * usual);
  EXPECT_EQ(job.stats().spilled.current(), 0);
}

TEST(SpillingCost, ASwitchOfModelsCostsLittleMoreThanACopyOfWhatMustComeIn) {
  for (const int tokens : {1, 20}) {
    SpillingJob job;
    const std::array models{job.load(policy_card / 10 * 7, 48 * mib),
                            job.load(policy_card / 10 * 7, 48 * mib)};
    const std::size_t lacking = job.stats().live.all.current() - policy_card;
    const double resident = tokens * SpillingJob::on_device(total_size(models[0]));
    double took = 0;
    for (std::size_t turn = 0; turn < 8; ++turn) {
      took = job.time([&] {
        for (int token = 0; token < tokens; ++token)
          job.forward(models.at(turn % 2), SpillingJob::rereads);
      });
    }
    EXPECT_LT(took - resident, 1.5 * SpillingJob::crossing(lacking)) << tokens;
  }
}

TEST(SpillingCost, ALoopOverMoreThanFitsMovesOnlyForKernelsThatReread) {
  for (const std::size_t passes : {SpillingJob::streams, SpillingJob::rereads}) {
    SpillingJob job;
    const auto weights = job.load(policy_card / 10 * 13, 48 * mib);
    const std::size_t lacking = total_size(weights) - policy_card;
    for (int token = 0; token < 6; ++token) job.forward(weights, passes);
    const std::uint64_t moves = job.stats().counts.moves;
    const double took = job.time([&] { job.forward(weights, passes); });
    const bool streams = passes == SpillingJob::streams;
    EXPECT_EQ(job.stats().counts.moves == moves, streams);
    EXPECT_LT(took, (streams ? 1.2 : 1.8) * SpillingJob::crossing(lacking));
  }
}

TEST(SpillingCost, OneSlowTrialDoesNotCondemnAKernel) {
  using namespace std::chrono_literals;
  spilling::Streaming streaming;
  streaming.note_move(gib, 20ms);
  streaming.note_trial({.signature = 1, .spilled = 100 * mib}, 8ms);
  EXPECT_EQ(streaming.verdict(1), std::nullopt);
  streaming.note_trial({.signature = 1, .spilled = 100 * mib}, 2ms);
  EXPECT_EQ(streaming.verdict(1), true);
  streaming.note_trial({.signature = 2, .spilled = 100 * mib}, 80ms);
  EXPECT_EQ(streaming.verdict(2), false);
}

}  // namespace
}  // namespace snug
