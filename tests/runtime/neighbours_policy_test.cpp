// The rules that neighbours follow, on a clock of the test's own.
#include <gtest/gtest.h>

#include "features/neighbours/claim.hpp"
#include "features/neighbours/others.hpp"
#include "features/neighbours/reluctance.hpp"
#include "features/neighbours/turns.hpp"

namespace snug::neighbours {
namespace {

constexpr Clock::time_point dawn{std::chrono::hours(1)};

Neighbour holding(pid_t pid, std::size_t held, bool claims = false) {
  return {.pid = pid,
          .state = Neighbour::State::answered,
          .answer = {.figures = {.live = held / 2, .held = held},
                     .offer = {.is_claiming = claims ? 2U : 0U}}};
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
  Claim claim(Claim::Rank::owed, "own", dawn);
  const std::vector others{holding(getpid() + 1, gib, /*claims=*/true)};
  EXPECT_TRUE(claim.is_worth_a_wait(others, gib, dawn + claim_deadline - milliseconds(1)));
  EXPECT_FALSE(claim.is_worth_a_wait(others, gib + 1, dawn));
  EXPECT_FALSE(claim.is_worth_a_wait(others, gib, dawn + claim_deadline));
}

TEST(Claim, OutlastsANeighbourThatEndsButNotOneThatIsStopped) {
  Claim claim(Claim::Rank::owed, "own", dawn);
  EXPECT_TRUE(claim.is_worth_a_wait({holding(1, gib)}, gib, dawn));
  EXPECT_TRUE(claim.is_worth_a_wait({}, gib, dawn + seconds(1)));
  EXPECT_FALSE(claim.is_worth_a_wait({{.pid = 1}}, gib, dawn + seconds(1)));
}

TEST(Claim, YieldsToALowerPidThatKeepsWaitingToo) {
  Claim claim(Claim::Rank::owed, "own", dawn);
  const std::vector rival{holding(getpid() - 1, gib, /*claims=*/true)};
  EXPECT_TRUE(claim.is_worth_a_wait(rival, gib, dawn + (stalemate / 2)));
  EXPECT_FALSE(claim.is_worth_a_wait(rival, gib, dawn + stalemate));
}

TEST(Claim, AHopeRestsOnANeighbourWhoseLiveMemoryComesAndGoes) {
  Neighbour other = holding(getpid() + 1, 8 * gib);
  other.answer.samples = 2;
  other.answer.history = {{{gib, gib}, {4 * gib, 4 * gib}}};
  EXPECT_FALSE(Claim(Claim::Rank::hopeful, "own", dawn).is_worth_a_wait({other}, gib, dawn));
  other.answer.history = {{{gib, 8 * gib}, {4 * gib, 8 * gib}}};
  Claim claim(Claim::Rank::hopeful, "own", dawn);
  EXPECT_TRUE(claim.is_worth_a_wait({other}, 3 * gib, dawn));
  EXPECT_FALSE(claim.is_worth_a_wait({other}, 4 * gib, dawn));
  other.answer.offer.is_claiming = static_cast<std::uint64_t>(Claim::Rank::owed);
  EXPECT_FALSE(claim.is_worth_a_wait({other}, gib, dawn + stalemate));
}

class TakingTurns : public testing::Test {
 protected:
  // Whether it makes way as the pause after its work begins.
  bool works_and_rests() {
    EXPECT_FALSE(turns_.look(++launches_, now_ += seconds(1)));
    EXPECT_FALSE(turns_.look(launches_, now_ += least_rest / 2));
    return turns_.look(launches_, now_ += least_rest);
  }
  void learns() {
    for (std::size_t turn = 0; turn < turns_to_expect_another; ++turn) {
      EXPECT_FALSE(works_and_rests());
      turns_.note_gift(gib, /*live=*/false, now_);
      turns_.note_gift(2 * gib, /*live=*/true, now_);
    }
  }

  Turns turns_;
  Clock::time_point now_ = dawn;
  std::uint64_t launches_ = 0;
};

TEST_F(TakingTurns, AProcessMakesWayUnaskedForAsLongAsTheRoomIsTaken) {
  learns();
  for (int turn = 0; turn < 5; ++turn) {
    EXPECT_TRUE(works_and_rests());
    EXPECT_EQ(turns_.bytes(), 3 * gib);
    turns_.note_aside(3 * gib);
    turns_.note_free(turn < 4 ? mib : 3 * gib, now_);
  }
  EXPECT_FALSE(works_and_rests());
  EXPECT_FALSE(turns_.are_worth_watching(now_));
}

TEST_F(TakingTurns, OneThatAnswersTwiceInARowWaitsToBeAsked) {
  for (int turn = 0; turn < 5; ++turn) {
    EXPECT_FALSE(works_and_rests());
    EXPECT_FALSE(works_and_rests());
    turns_.note_gift(gib, /*live=*/true, now_);
  }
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
  std::vector<Neighbour> many;
  many.reserve(200);
  for (int i = 0; i < 200; ++i) many.push_back(holding(unused_pid + (i / 2), gib));
  const std::string text = describe_others(many, {});
  EXPECT_NE(text.find("holds 2.00 GiB (1.00 GiB live)"), std::string::npos) << text;
  EXPECT_TRUE(text.ends_with("; 92 more.")) << text;
}

}  // namespace
}  // namespace snug::neighbours
