// The rules that neighbours follow, on a clock of the test's own.
#include <gtest/gtest.h>

#include "features/neighbours/claim.hpp"
#include "features/neighbours/others.hpp"
#include "features/neighbours/reluctance.hpp"

namespace snug::neighbours {
namespace {

constexpr Clock::time_point dawn{std::chrono::hours(1)};

Neighbour holding(pid_t pid, std::size_t held, bool claims = false) {
  return {.pid = pid,
          .state = Neighbour::State::answered,
          .answer = {.figures = {.live = held / 2, .held = held},
                     .offer = {.is_claiming = claims ? 1U : 0U}}};
}

TEST(Reluctance, AProcessIsIdleOnceItsLaunchesHaveStopped) {
  Reluctance reluctance;
  EXPECT_EQ(reluctance.wait_for_idleness(7, dawn), least_idle);
  EXPECT_EQ(reluctance.wait_for_idleness(7, dawn + least_idle), seconds(0));
  EXPECT_EQ(reluctance.wait_for_idleness(8, dawn + seconds(1)), least_idle);
}

TEST(Reluctance, ANeedLongAfterAGiftIsNoMistake) {
  Reluctance reluctance;
  reluctance.note_gift(dawn, dawn + milliseconds(100));
  reluctance.note_need(dawn + seconds(10), /*sure=*/false);
  EXPECT_FALSE(reluctance.is_wary(dawn + seconds(10)));
  reluctance.note_need(dawn + seconds(20), /*sure=*/true);
  EXPECT_TRUE(reluctance.is_wary(dawn + seconds(20)));
  EXPECT_FALSE(reluctance.is_wary(dawn + seconds(80)));
}

// The job is asked in each pause between its steps, and always needs its memory straight back.
TEST(Reluctance, AWorkingJobSpendsLittleOfItsTimeOnMistakes) {
  for (const milliseconds pause : {milliseconds(3), milliseconds(30), milliseconds(600)}) {
    for (const milliseconds move : {milliseconds(100), milliseconds(3000)}) {
      Reluctance reluctance;
      Clock::duration moving{};
      Clock::time_point now = dawn;
      for (std::uint64_t step = 0; now < dawn + std::chrono::hours(1); ++step) {
        now += milliseconds(50);
        const bool gives = reluctance.wait_for_idleness(step, now) <= pause;
        now += pause;
        if (!gives) continue;
        reluctance.note_gift(now, now + move);
        reluctance.note_need(now += move, /*sure=*/false);
        moving += move;
      }
      EXPECT_LT(moving, (now - dawn) / 40) << pause.count() << " " << move.count();
    }
  }
}

TEST(Claim, LastsUntilItsDeadlineWhileOthersHoldEnough) {
  Claim claim("own", dawn);
  const std::vector others{holding(getpid() + 1, gib, /*claims=*/true)};
  EXPECT_TRUE(claim.is_worth_a_wait(others, gib, dawn + claim_deadline - milliseconds(1)));
  EXPECT_FALSE(claim.is_worth_a_wait(others, gib + 1, dawn));
  EXPECT_FALSE(claim.is_worth_a_wait(others, gib, dawn + claim_deadline));
}

TEST(Claim, OutlastsANeighbourThatEndsButNotOneThatIsStopped) {
  Claim claim("own", dawn);
  EXPECT_TRUE(claim.is_worth_a_wait({holding(1, gib)}, gib, dawn));
  EXPECT_TRUE(claim.is_worth_a_wait({}, gib, dawn + seconds(1)));
  EXPECT_FALSE(claim.is_worth_a_wait({{.pid = 1}}, gib, dawn + seconds(1)));
}

TEST(Claim, YieldsToALowerPidThatKeepsWaitingToo) {
  Claim claim("own", dawn);
  const std::vector rival{holding(getpid() - 1, gib, /*claims=*/true)};
  EXPECT_TRUE(claim.is_worth_a_wait(rival, gib, dawn + (stalemate / 2)));
  EXPECT_FALSE(claim.is_worth_a_wait(rival, gib, dawn + stalemate));
}

// No process has these numbers.
constexpr pid_t unused_pid = 1 << 30;

TEST(OtherProcesses, AreListedOnceEachAndTheLargestFirst) {
  const std::vector<Neighbour> neighbours{holding(unused_pid, 2 * gib), {.pid = unused_pid + 1}};
  EXPECT_EQ(describe_others(neighbours, {{getpid(), gib},
                                         {unused_pid, 3 * gib},
                                         {unused_pid + 1, gib},
                                         {unused_pid + 2, 8 * gib}}),
            " Other processes on this device: process 1073741826 holds 8.00 GiB; process "
            "1073741824 holds 2.00 GiB (1.00 GiB live); process 1073741825 holds 1.00 GiB, but "
            "does not answer, and may be stopped.");
  EXPECT_EQ(describe_others({}, {{getpid(), gib}}), "");
}

TEST(OtherProcesses, GoUnnamedWhereTheDriverHasOtherNumbers) {
  EXPECT_EQ(describe_others({}, {{1, gib}, {unused_pid, 2 * gib}}),
            " The driver counts 2 processes there, with this one, which hold 2.00 GiB, 1.00 GiB.");
  EXPECT_EQ(describe_others({}, {{unused_pid, gib}}), "");
}

TEST(OtherProcesses, AreCutShortWhenThereAreMany) {
  const std::string text = describe_others(std::vector(100, holding(unused_pid, gib)), {});
  EXPECT_TRUE(text.ends_with("; 92 more.")) << text;
}

}  // namespace
}  // namespace snug::neighbours
