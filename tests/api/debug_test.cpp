// A program with a memory bug, on the host: what the `debug` setting and AddressSanitizer say.
#include <gtest/gtest.h>

#include <csignal>
#include <cstdlib>
#include <cstring>

#include "snugalloc/snugalloc.hpp"
#include "support/sanitizer.hpp"

namespace snug {
namespace {

class Bug : public testing::Test {
 protected:
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  static volatile char* bytes_of(const Buffer& buffer) { return static_cast<char*>(buffer.data()); }

  static volatile char* freed(const Allocator& allocator, std::size_t size) {
    return bytes_of(Buffer(allocator, size));
  }
};

// AddressSanitizer would stop these before the setting does.
class BugWithDebug : public Bug {
 protected:
  void SetUp() override {
    if (with_asan) GTEST_SKIP() << "built with AddressSanitizer";
    Bug::SetUp();
  }
};

TEST_F(BugWithDebug, AReadPastTheEndFaultsAtOnce) {
  const Allocator allocator("backend:host,debug:on");
  const Buffer buffer(allocator, 1024);
  const Buffer next(allocator, 1024);
  bytes_of(buffer)[1023] = 1;
  EXPECT_EXIT(std::exit(bytes_of(buffer)[1024]), testing::KilledBySignal(SIGSEGV), "");
}

TEST_F(BugWithDebug, AWriteIntoThePaddingIsFoundAtTheFree) {
  const Allocator allocator("backend:host,debug:on");
  EXPECT_DEATH(bytes_of(Buffer(allocator, 1000))[1000] = 0,
               "overrun on host device 0: something wrote at offset 1000 of the buffer of 1000");
}

TEST_F(BugWithDebug, AReadAfterTheFreeGivesPoison) {
  const Allocator allocator("backend:host,debug:on");
  EXPECT_EQ(freed(allocator, 1000)[5], '\xff');
}

TEST_F(BugWithDebug, AWriteAfterTheFreeIsFoundByTheExit) {
  const auto write_late = [] {
    Allocator::configure("backend:host,debug:on");
    freed(Allocator(), 1000)[5] = 0;
    std::exit(0);
  };
  EXPECT_DEATH(write_late(), "use after free on host device 0: something wrote at offset 5 of");
}

TEST_F(BugWithDebug, WithNoCacheAnyUseAfterTheFreeFaultsAtOnce) {
  const Allocator allocator("backend:host,debug:on,cache_limit:0");
  EXPECT_EXIT(std::exit(freed(allocator, 1000)[5]), testing::KilledBySignal(SIGSEGV), "");
}

[[noreturn]] void exit_with_leaks(const char* settings) {
  static Buffer freed_by_its_destructor;
  Allocator::configure(settings);
  snug_allocator* allocator = Allocator().get();
  freed_by_its_destructor = Buffer(Allocator(), 77);
  void* lost = nullptr;
  snug_malloc(allocator, 100, 0, nullptr, &lost);
  const snug_pool_options options{.struct_size = sizeof(options), .tag = "cache"};
  snug_pool pool = 0;
  snug_create_pool(allocator, &options, &pool);
  snug_use_pool(allocator, pool, nullptr);
  for (const std::size_t size : {1024U, 3072U}) snug_malloc(allocator, size, 0, nullptr, &lost);
  std::exit(0);
}

TEST_F(Bug, LeaksAreListedByTagAtExit) {
  for (const char* settings : {"backend:host,debug:on", "backend:sim,debug:on"}) {
    EXPECT_EXIT(exit_with_leaks(settings), testing::ExitedWithCode(0),
                "leak on [a-z]+ device 0: 100 B in 1 buffer with no tag; the largest has 100 .*"
                "leak on [a-z]+ device 0: 4.00 KiB in 2 buffers with the tag 'cache'; the largest "
                "has 3072 bytes");
  }
  EXPECT_EXIT(exit_with_leaks("backend:host"), testing::ExitedWithCode(0), "^$");
}

class BugUnderAsan : public Bug, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    if (!with_asan) GTEST_SKIP() << "built without AddressSanitizer";
    Bug::SetUp();
  }
};

TEST_P(BugUnderAsan, IsStoppedAtTheVeryAccess) {
  const Allocator allocator(GetParam());
  const Buffer buffer(allocator, 1000);
  const Buffer next(allocator, 1000);
  std::memset(buffer.data(), 1, buffer.size());
  EXPECT_DEATH(std::exit(bytes_of(buffer)[1000]), "AddressSanitizer: use-after-poison");
  EXPECT_DEATH(std::exit(freed(allocator, 3'000'000)[5]), "AddressSanitizer: use-after-poison");
}

INSTANTIATE_TEST_SUITE_P(Host, BugUnderAsan,
                         testing::Values("backend:host", "backend:host,strategy:segments",
                                         "backend:host,debug:on"),
                         [](const auto& each) { return std::to_string(each.index); });

}  // namespace
}  // namespace snug
