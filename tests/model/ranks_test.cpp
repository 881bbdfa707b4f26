// Several ranks run one random program at random speeds, and their kernels wait for each other as
// collectives do. A rank that blocked on its device there could hang the job.
#include "model/rank.hpp"
#include "model/require.hpp"
#include "support/sanitizer.hpp"

namespace snug::model {
namespace {

struct Rules {
  const char* name = "";
  sim::Options machine;
  Settings settings;
  bool as_allocated = true;
};

// Each rank has the same dice, and so makes the same calls.
class Host {
 public:
  Host(const Rules& rules, std::uint64_t program, std::uint64_t addresses)
      : rank(rules.machine, rules.settings,
             program % 2 == 0 ? StrategyName::segments : StrategyName::buffers, addresses),
        rules_(rules),
        dice_(program) {}

  // False while the program itself waits for the device.
  bool step() {
    if (waiting_ && !rank.is_done(rank.compute)) return false;
    waiting_ = false;
    static constexpr std::array steps{&Host::compute,        &Host::compute, &Host::stage,
                                      &Host::use_new_stream, &Host::reduce,  &Host::exchange};
    (this->*dice_.pick(steps))();
    return true;
  }

  void send() {
    if (open_receive_ == 0) return;
    rank.queue(rank.compute, token_, 1, {.gives = std::exchange(open_receive_, 0)});
  }

  Rank rank;
  std::vector<Rank::Position> positions;

 private:
  void free(void* buffer, StreamHandle stream) {
    rules_.as_allocated ? rank.runtime->free_device_synced(buffer) : rank.free(buffer, stream);
  }

  void compute() {
    const std::size_t slot = dice_.below(tensors_.size());
    StreamHandle stream = slot % 4 == 0 ? rank.network : rank.compute;
    if (tensors_.at(slot) != nullptr) free(tensors_.at(slot), stream);
    const std::size_t size = 1 + dice_.below(dice_.one_in(3) ? mib : 200 * mib);
    rank.queue(stream, tensors_.at(slot) = rank.allocate(size, stream), size);
    waiting_ = open_receive_ == 0 && dice_.one_in(20);
  }

  // Through a pinned buffer that is outgrown again and again.
  void stage() {
    const std::size_t size = (staged_ += dice_.below(2 * mib)) + 1;
    void* buffer = rank.pinned.allocate(size, nullptr, min_alignment, /*for_host=*/true);
    rank.device.claim_for_host(to_address(buffer), size);
    rank.queue(rank.compute, buffer, size);
    record_stream(rank.pinned, buffer, rank.compute);
    rank.runtime->free_unused(buffer, Kind::pinned);
  }

  void use_new_stream() {
    StreamHandle stream = rank.streams.create_stream();
    const std::size_t size = 1 + dice_.below(64 * mib);
    void* buffer = rank.use(size, stream);
    record_stream(rank.allocator, token_, stream);
    free(buffer, stream);
    rank.streams.finish(stream);
    rank.streams.destroy_stream(stream);
  }

  // On the network's stream, with a buffer of the registered pool that is dropped at once.
  void communicate(Kernel kernel) {
    const std::size_t size = dice_.one_in(2) ? 4 * mib : 1 + dice_.below(24 * mib);
    void* buffer = rank.allocator.allocate(size, rank.compute, 1, false, {rank.pool});
    rank.device.claim(rank.compute, to_address(buffer), size);
    positions.push_back(rank.position_of(buffer));
    rank.queue(rank.compute, buffer, size);
    rank.order(rank.network, rank.compute);
    rank.queue(rank.network, buffer, size, kernel);
    if (kernel.gives == 0 || dice_.one_in(2)) {
      record_stream(rank.allocator, buffer, rank.network);
    } else {
      rank.order(rank.compute, rank.network);
    }
    free(buffer, rank.compute);
  }

  void reduce() {
    send();
    ++signals_;
    communicate({.gives = signals_, .needs = signals_});
  }

  // The receive ends only once every rank's host has come to its send, some allocations later.
  void exchange() {
    send();
    communicate({.needs = open_receive_ = ++signals_});
  }

  const Rules& rules_;
  Dice dice_;
  void* token_ = rank.allocate(1, rank.compute);
  std::array<void*, 16> tensors_{};
  std::size_t staged_ = 0;
  std::size_t signals_ = 0;
  std::size_t open_receive_ = 0;
  bool waiting_ = false;
};

class Job {
 public:
  Job(const Rules& rules, std::uint64_t seed) : timing_(seed) {
    for (std::size_t i = 0; i < 2 + (seed % 3); ++i) hosts.emplace_back(rules, seed, seed + i);
  }

  // False if it hangs.
  bool run(std::size_t length) {
    std::vector<std::size_t> done(hosts.size());
    for (bool moved = true; moved;) {
      moved = false;
      for (std::size_t i = 0; i < hosts.size(); ++i) {
        Host& host = hosts[i];
        for (auto burst = speed(); burst > 0 && done[i] < length && host.step(); --burst) {
          moved = true;
          require(host.rank.machine->stalls() == 0, "a rank has blocked");
          if (++done[i] == length) host.send();
        }
        for (StreamHandle stream : {host.rank.compute, host.rank.network}) {
          for (auto burst = speed(); burst > 0 && advance(host.rank, stream); --burst) moved = true;
        }
      }
    }
    return std::ranges::min(done) == length && std::ranges::all_of(hosts, [](Host& host) {
             return host.rank.is_done(host.rank.compute) && host.rank.is_done(host.rank.network);
           });
  }

  std::deque<Host> hosts;

 private:
  std::size_t speed() { return 1 + timing_.below(timing_.one_in(8) ? 60 : 3); }

  bool advance(Rank& rank, StreamHandle stream) {
    return rank.advance(stream, [&](std::size_t signal) {
      return std::ranges::all_of(
          hosts, [&](const Host& host) { return host.rank.given.contains(signal); });
    });
  }

  Dice timing_;
};

class Ranks : public testing::TestWithParam<Rules> {};

TEST_P(Ranks, NoneWaitsUnaskedAndAllAgreeOnTheirRegisteredPool) {
  for (std::uint64_t seed = 0; seed < (under_sanitizer ? 2 : 24); ++seed) {
    SCOPED_TRACE(seed);
    Job job(GetParam(), seed);
    ASSERT_TRUE(job.run(400));
    for (const Host& host : job.hosts) {
      ASSERT_EQ(host.positions, job.hosts.front().positions) << "ranks disagree";
      EXPECT_LT(3 * host.rank.segments(), host.positions.size());
    }
  }
}

// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest's name.
void PrintTo(const Rules& rules, std::ostream* out) {
  *out << rules.name;
}

INSTANTIATE_TEST_SUITE_P(
    Sim, Ranks,
    testing::Values(Rules{.name = "NewDriver"},
                    Rules{.name = "NewDriverInStreamOrder", .as_allocated = false},
                    Rules{.name = "OldDriver", .machine = {.device_events = false}},
                    Rules{.name = "OldDriverInStreamOrder",
                          .machine = {.device_events = false},
                          .as_allocated = false},
                    Rules{.name = "NoAliases",
                          .machine = without_aliases({.device_events = false})},
                    Rules{.name = "Hip",
                          .machine = {.stream_ids = false, .device_events = false},
                          .settings = with_segments},
                    Rules{.name = "HipInStreamOrder",
                          .machine = {.stream_ids = false, .device_events = false},
                          .settings = with_segments,
                          .as_allocated = false}),
    [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace snug::model
