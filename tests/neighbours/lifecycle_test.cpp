// A neighbour that is stopped, killed or forked.

#include "neighbours/street.hpp"
#include "support/sanitizer.hpp"

namespace {

// What the parent's other threads were holding at the fork would count as leaked.
bool lacks_threads = false;

}  // namespace

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::visibility("default"), gnu::used]] int __lsan_is_turned_off() {
  return lacks_threads ? 1 : 0;
}

namespace snug {
namespace {

using NeighbourLifecycle = Street;

TEST_F(NeighbourLifecycle, AStoppedOneIsNamedAndGivesOnceItGoesOn) {
  const Resident& giver = move_in(3 * gib);
  Resident& taker = move_in();
  giver.stop();
  const std::string message = taker.allocate(2 * gib);
  EXPECT_TRUE(mentions(message, fmt::format("process {} ", giver.pid())));
  EXPECT_TRUE(mentions(message, "does not answer"));
  giver.signal(SIGCONT);
  // It answers in turn, so the taker has its overdue answer after this.
  EXPECT_TRUE(mentions(roll_call(), fmt::format("{} ", giver.pid())));
  EXPECT_GT(giver.account.bytes, 3 * gib);
  EXPECT_EQ(taker.allocate(2 * gib), "");
}

TEST_F(NeighbourLifecycle, AStoppedOneDoesNotKeepTheOthersFromGiving) {
  const Resident& stopped = move_in(2 * gib);
  move_in(3 * gib / 2);
  Resident& taker = move_in();
  stopped.stop();
  EXPECT_EQ(taker.allocate(3 * gib / 2), "");
  stopped.signal(SIGCONT);
}

TEST_F(NeighbourLifecycle, TheMemoryOfOneThatIsKilledWhileItGivesIsWaitedFor) {
  Resident& giver = move_in(3 * gib);
  Resident& taker = move_in();
  giver.account.releases_to_live = 5;
  taker.start([](Job& job) { job.allocate(2 * gib); });
  EXPECT_EQ(giver.await_end(), SIGKILL);
  usleep(50'000);  // A driver takes its time.
  bury(giver);
  EXPECT_EQ(taker.outcome(), "");
}

TEST_F(NeighbourLifecycle, AForkedChildNeitherAnswersNorKeepsTheSocketAlive) {
  const auto may_end = make_shared_with_children<std::atomic<bool>>();
  const auto has_begun = make_shared_with_children<std::atomic<bool>>();
  Resident& parent = move_in(3 * gib);
  EXPECT_EQ(parent.run([end = may_end.get(), begun = has_begun.get()](Job&) {
    wait_until(other_threads_sleep);
    if (fork() == 0) {
      alarm(hang_limit_s);
      *begun = true;
      wait_until([&] { return end->load(); });
      _exit(0);
    }
    wait_until([&] { return begun->load(); });
  }),
            "");
  EXPECT_EQ(roll_call(), fmt::format("{} ", parent.pid()));
  EXPECT_EQ(move_in().allocate(2 * gib), "");
  parent.signal(SIGKILL);
  bury(parent);
  EXPECT_EQ(sockets(), "1");
  *may_end = true;
}

TEST_F(NeighbourLifecycle, OnTheHostAForkedChildThatAllocatesIsANeighbourOfItsOwn) {
  if (under_sanitizer && !with_asan) GTEST_SKIP() << "TSan allows no thread after such a fork";
  using Host = std::unique_ptr<Instance>;
  Child<Host> parent(
      [] { return std::make_unique<Instance>(parse_settings("backend:host,neighbours:on")); });
  const auto fork_and_look = [](Host& host) {
    const auto live_of = [](pid_t pid) -> std::size_t {
      for (const neighbours::Neighbour& each : neighbours::Neighbourhood().ask(
               neighbours::all_sockets(), {}, std::chrono::seconds(hang_limit_s))) {
        if (each.pid == pid) return each.answer.figures.live;
      }
      return 0;
    };
    host->heaps.at(0).allocate(4 * mib, nullptr);
    wait_until(other_threads_sleep);
    Child<Instance*> child([&] {
      lacks_threads = true;
      return host.get();
    });
    require(child.run([](Instance*) {}).empty() && live_of(child.pid()) == 0, "it listens unasked");
    require(child.run([](Instance* own) { own->heaps.at(0).allocate(64 * mib, nullptr); }).empty(),
            "the child cannot allocate");
    require(live_of(child.pid()) == 68 * mib, "the child does not answer for itself");
    require(child.end() == 0, "the child does not exit cleanly");
    require(live_of(getpid()) == 4 * mib, "the parent no longer answers for itself");
  };
  EXPECT_EQ(parent.run(fork_and_look), "");
  EXPECT_EQ(sockets(), "1");
  EXPECT_EQ(parent.end(), 0);
}

}  // namespace
}  // namespace snug
