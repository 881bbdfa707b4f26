#include "base/turn_lock.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <mutex>
#include <thread>
#include <vector>

#include "support/eventually.hpp"

namespace snug {
namespace {

TEST(ThreadsTurnLock, LetsInOneAtATime) {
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

TEST(ThreadsTurnLock, AWaiterGetsInThoughTheHolderHardlyLetsGo) {
  TurnLock lock;
  std::atomic<bool> got_in = false;
  std::unique_lock held(lock);
  std::jthread waiter([&] {
    const std::scoped_lock own(lock);
    got_in = true;
  });
  wait_until([&] {
    held.unlock();
    held.lock();
    return got_in.load();
  });
  held.unlock();
  waiter.join();
  EXPECT_TRUE(lock.try_lock());
}

TEST(TurnLock, TheClaimOfAThreadThatIsGoneLapses) {
  TurnLock lock;
  lock.lock();
  const std::jthread waiter([&] { const std::scoped_lock own(lock); });
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  const pid_t child = fork();
  if (child == 0) {
    lock.unlock();
    lock.lock();
    _exit(0);
  }
  lock.unlock();
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace snug
