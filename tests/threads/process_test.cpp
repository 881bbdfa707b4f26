// Fork and exit. Each child reports through its exit status, and an alarm ends one that hangs.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#include "snugalloc/snugalloc.hpp"
#include "support/eventually.hpp"
#include "support/sanitizer.hpp"

namespace snug {
namespace {

void exit_unless(bool holds) {
  if (!holds) _exit(1);
}

template <typename Child>
void expect_clean_child(const Child& child) {
  const pid_t process = fork();
  if (process == 0) {
    alarm(60);
    child();
    _exit(0);
  }
  int status = -1;
  ASSERT_EQ(waitpid(process, &status, 0), process);
  EXPECT_EQ(status, 0);
}

TEST(Fork, TheChildOfABusyProcessGoesOnWithTheHostsHeap) {
  if (under_sanitizer) GTEST_SKIP() << "the sanitizer's own locks do not survive such a fork";
  const Allocator allocator("backend:host,idle_reclaim:1ms");
  const Buffer kept(allocator, 100);
  std::memset(kept.data(), 'p', 100);
  std::atomic<bool> done = false;
  std::thread busy([&] {
    for (std::size_t i = 1; !done; ++i) {
      Buffer buffer(allocator, 1 + (i * 4099 % 9'000'000));
      if (allocator.pointer_info(buffer.data()).owned != 0 && i % 2 == 0) buffer.reset_deferred();
    }
  });
  for (int i = 0; i < 50; ++i) {
    expect_clean_child([&] {
      exit_unless(*static_cast<char*>(kept.data()) == 'p');
      std::memset(kept.data(), 'c', 100);
      allocator.trim(0);
      const std::uint64_t frees = allocator.stats().frees;
      Buffer(allocator, 50'000'000).reset_deferred();
      wait_until([&] { return allocator.stats().frees > frees; });
    });
  }
  done = true;
  busy.join();
  EXPECT_EQ(*static_cast<char*>(kept.data()), 'p');
}

TEST(Fork, EachSideHasAHeapOfItsOwnAfterwards) {
  const Allocator allocator("backend:host");
  Buffer kept(allocator, 3'000'000);
  std::thread([&] { Buffer(allocator, 5'000'000).reset(); }).join();
  std::memset(kept.data(), 'p', kept.size());
  expect_clean_child([&] {
    kept.reset();
    const Buffer own(allocator, 8'000'000);
    std::memset(own.data(), 'c', own.size());
    exit_unless(allocator.stats().all.live.current == own.size());
  });
  EXPECT_EQ(static_cast<char*>(kept.data())[kept.size() - 1], 'p');
  EXPECT_EQ(allocator.stats().all.live.current, kept.size());
}

TEST(Fork, AChildIsKeptFromTheDriverAndCanStillCleanUp) {
  snug_allocator* allocator = nullptr;
  void* buffer = nullptr;
  ASSERT_EQ(snug_create("backend:sim,idle_reclaim:1h", &allocator), SNUG_OK);
  ASSERT_EQ(snug_malloc(allocator, 100, 0, nullptr, &buffer), SNUG_OK);
  expect_clean_child([&] {
    void* another = nullptr;
    exit_unless(snug_malloc(allocator, 100, 0, nullptr, &another) == SNUG_ERROR_UNSUPPORTED);
    exit_unless(std::strstr(snug_last_error(), "forked") != nullptr);
    exit_unless(snug_record_stream(allocator, buffer, nullptr) == SNUG_ERROR_UNSUPPORTED);
    exit_unless(snug_free(allocator, buffer, nullptr) == SNUG_OK);
    exit_unless(snug_destroy(allocator) == SNUG_OK);
  });
  EXPECT_EQ(snug_free(allocator, buffer, nullptr), SNUG_OK);
  EXPECT_EQ(snug_destroy(allocator), SNUG_OK);
}

// Its destructor is registered before the allocator's exit handler, and so runs after it.
struct LateOwner {
  ~LateOwner() {
    // The simulated driver would refuse this stream.
    exit_unless(snug_free(allocator, buffer, this) == SNUG_OK);
    snug_stats stats{.struct_size = sizeof(stats)};
    exit_unless(snug_get_stats(allocator, 0, &stats) == SNUG_OK && stats.all.held.current > 0);
    exit_unless(snug_destroy(allocator) == SNUG_OK);
    std::fputs("freed late", stderr);
  }

  snug_allocator* allocator = nullptr;
  void* buffer = nullptr;
};

[[noreturn]] void exit_with_work_under_way() {
  alarm(60);
  static LateOwner owner;
  exit_unless(snug_create("backend:sim,idle_reclaim:1ms", &owner.allocator) == SNUG_OK);
  for (int i = 0; i < 1000; ++i) {
    exit_unless(snug_free_deferred(owner.allocator, owner.buffer, 0) == SNUG_OK);
    exit_unless(snug_malloc(owner.allocator, 100, 0, nullptr, &owner.buffer) == SNUG_OK);
  }
  std::exit(0);
}

TEST(Exit, StopsTheBackgroundThreadAndTearsNothingDown) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_with_work_under_way(), testing::ExitedWithCode(0), "^freed late$");
}

// The host's heap goes on working to the very end.
[[noreturn]] void exit_with_live_buffers_and_busy_threads() {
  alarm(60);
  struct Late {
    ~Late() {  // NOLINT(bugprone-exception-escape): that would fail the test, as it should.
      exit_unless(*static_cast<char*>(buffer.data()) == 'x');
      buffer = Buffer(Allocator(), 5'000'000);
      std::memset(buffer.data(), 'y', buffer.size());
      std::fputs("freed late", stderr);
    }
    Buffer buffer;
  };
  static Late late;
  Allocator::configure("backend:host,idle_reclaim:1ms");
  late.buffer = Buffer(Allocator(), 100);
  std::memset(late.buffer.data(), 'x', 100);
  static std::atomic<int> rounds = 0;
  for (int i = 0; i < 2; ++i) {
    std::thread([] {
      const Buffer never_freed(Allocator(), 1000);
      for (;; ++rounds) Buffer(Allocator(), 100'000).reset();
    }).detach();
  }
  wait_until([] { return rounds > 100; });
  std::exit(0);
}

TEST(Exit, LeavesLiveBuffersAndOtherThreadsAlone) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_with_live_buffers_and_busy_threads(), testing::ExitedWithCode(0),
              "^freed late$");
}

TEST(Exit, OfAThreadMayFreeAndLeavesNothingBehind) {
  const Allocator allocator("backend:sim");
  auto* const per_thread_stream = reinterpret_cast<snug_stream>(2);  // NOLINT(*-int-to-ptr)
  std::vector<Buffer> orphans;
  for (int i = 0; i < 100; ++i) {
    std::thread([&] {
      thread_local Buffer own;
      own = Buffer(allocator, 3'000'000, 0, per_thread_stream);
      orphans.emplace_back(allocator, 1000, 0, per_thread_stream);
    }).join();
  }
  EXPECT_EQ(allocator.stats().all.live.current, 100 * 1000);
  orphans.clear();
  allocator.trim(0);
  EXPECT_EQ(allocator.stats().all.held.current, 0);
}

[[noreturn]] void configure_and_use_the_default() {
  setenv("SNUGALLOC_CONF", "backend:host,hard_limit:1G,cache_limit:2G", 1);
  Allocator::configure("backend:sim");
  exit_unless(snug_configure("cache_limit:5M,oops:1") == SNUG_ERROR_INVALID_ARGUMENT);
  Allocator::configure("hard_limit:4M");
  const snug_heap_info info = Allocator().heap_info();
  exit_unless(Allocator().backend() == "sim" && info.hard_limit == 4U << 20 &&
              info.cache_limit == 2U << 30);
  exit_unless(snug_configure("hard_limit:1G") == SNUG_ERROR_INVALID_ARGUMENT);
  std::fputs(snug_last_error(), stderr);
  std::exit(0);
}

TEST(Configure, GoesOverTheEnvironmentUntilTheFirstUse) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(configure_and_use_the_default(), testing::ExitedWithCode(0), "set up already");
}

}  // namespace
}  // namespace snug
