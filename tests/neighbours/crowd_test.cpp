// Eight processes are short at once, while one after another is killed.

#include <numeric>
#include <random>

#include "neighbours/street.hpp"
#include "support/sanitizer.hpp"

namespace snug {
namespace {

// Odd from a kill until the card has that process's memory back.
using Deaths = std::atomic<unsigned>;

// Only a process that can no longer be asked may be the reason for a failure.
void insist_on(Job& job, std::size_t size, const Deaths& deaths) {
  for (;;) {
    const unsigned before = deaths;
    try {
      job.allocate(size);
      return;
    } catch (const Failure& failure) {
      if (failure.cause() != Cause::out_of_memory || (before % 2 == 0 && deaths == before)) throw;
    }
    wait_until([&] { return deaths % 2 == 0; });
  }
}

class Crowd : public Street, public testing::WithParamInterface<unsigned> {
 protected:
  static constexpr std::size_t takers = 8;
  static constexpr int usual_rounds = under_sanitizer ? 10 : 40;
  // The rest of the card is the margin, for the pages that live buffers fill only in part.
  static constexpr std::size_t wanted_in_all = SharedCard::capacity / 4 * 3;

  Resident& newcomer() {
    Resident& resident = move_in();
    EXPECT_EQ(resident.allocate(3 * mib), "");
    return resident;
  }

  // Uneven, so that what a process has cached is seldom what it needs next.
  std::array<std::size_t, takers> shares() {
    std::array<std::size_t, takers> sizes{};
    for (std::size_t& size : sizes) size = 4 + (random() % 4 == 0 ? random() % 64 : random() % 8);
    const std::size_t sum = std::reduce(sizes.begin(), sizes.end());
    for (std::size_t& size : sizes) size *= wanted_in_all / sum;
    return sizes;
  }

  std::mt19937 random{GetParam()};
  const std::shared_ptr<Deaths> deaths = make_shared_with_children<Deaths>();
};

// The last process takes the card as cache in every other round, so that all eight are short. In
// the rounds between they get their memory from each other.
TEST_P(Crowd, EveryRequestThatFitsIsMetWhileProcessesAreKilled) {
  const char* chosen = std::getenv("SNUG_NEIGHBOUR_ROUNDS");
  const int rounds = chosen != nullptr ? std::stoi(chosen) : usual_rounds;
  std::array<Resident*, takers + 1> all{};
  for (Resident*& each : all) each = &newcomer();
  int shortages = 0;
  for (int round = 0; round < rounds && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    if (round % 2 == 0) {
      ASSERT_EQ(all.back()->run([](Job& job) { job.cache(SharedCard::capacity - (400 * mib)); }),
                "");
    }
    const auto sizes = shares();
    for (std::size_t i = 0; i < takers; ++i) {
      all[i]->start([size = sizes[i], count = deaths.get()](Job& job) {
        const std::uint64_t before = job.heap().stats().counts.shortages;
        insist_on(job, size / 4, *count);
        insist_on(job, size - (size / 4), *count);
        return job.heap().stats().counts.shortages > before ? "short" : "";
      });
    }
    Resident*& victim = all.at(random() % all.size());
    usleep(static_cast<useconds_t>(random() % (100U << (random() % 10))));
    ++*deaths;
    victim->signal(SIGKILL);
    bury(*std::exchange(victim, nullptr));
    ++*deaths;
    for (Resident* each : std::span(all).first(takers)) {
      const std::string outcome = each != nullptr ? each->outcome() : "";
      shortages += outcome == "short" ? 1 : 0;
      EXPECT_TRUE(outcome.empty() || outcome == "short") << outcome;
    }
    victim = &newcomer();
    for (Resident* each : all) ASSERT_EQ(each->run([](Job& job) { job.free_all_but(2); }), "");
  }
  EXPECT_GE(shortages, rounds);
  RecordProperty("shortages", shortages);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Crowd, testing::Range(1U, 4U));

}  // namespace
}  // namespace snug
