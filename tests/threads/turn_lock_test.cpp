#include "base/turn_lock.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <mutex>
#include <thread>
#include <vector>

#include "support/eventually.hpp"

namespace snug {
namespace {

TEST(TurnLock, LetsInOneAtATime) {
  constexpr int rounds = 20'000;
  TurnLock lock;
  int count = 0;
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < rounds; ++i) {
        const std::scoped_lock held(lock);
        const int before = count;
        if (i % 1024 == 0) std::this_thread::yield();
        count = before + 1;
      }
    });
  }
  threads.clear();
  EXPECT_EQ(count, 8 * rounds);
}

TEST(TurnLock, AWaiterThatHasClaimedComesBeforeTheHolderGetsBackIn) {
  TurnLock lock;
  for (int round = 0; round < 20; ++round) {
    bool got_in = false;
    std::unique_lock held(lock);
    std::jthread waiter([&] {
      const std::scoped_lock own(lock);
      got_in = true;
    });
    wait_until([&] { return lock.claimed(); });
    EXPECT_TRUE(lock.claimed());
    held.unlock();
    held.lock();
    // A claim lapses if its thread gets no processor for a while, so one success will do.
    const bool came_first = got_in;
    held.unlock();
    waiter.join();
    EXPECT_FALSE(lock.claimed());
    if (came_first) return;
  }
  ADD_FAILURE() << "the holder always got back in first";
}

TEST(TurnLock, TheClaimOfAThreadThatIsGoneLapses) {
  TurnLock lock;
  lock.lock();
  const std::jthread waiter([&] { const std::scoped_lock own(lock); });
  wait_until([&] { return lock.claimed(); });
  const pid_t child = fork();
  if (child == 0) {
    const bool was_claimed = lock.claimed();
    lock.unlock();
    lock.lock();
    _exit(was_claimed && !lock.claimed() ? 0 : 1);
  }
  lock.unlock();
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace snug
