// The default allocator is set up once per process, so each case runs in a process of its own.
#include <gtest/gtest.h>

#include <cstdlib>
#include <cstring>

#include "snugalloc/snugalloc.hpp"

namespace {

constexpr std::size_t mib = std::size_t{1} << 20;

// Writes what the call throws to stderr, where the parent looks for it.
void try_malloc(std::size_t size, int device = 0) {
  try {
    snug_torch_malloc(size, device, nullptr);
  } catch (const std::runtime_error& error) {
    std::fprintf(stderr, "threw: %s\n", error.what());
  }
}

template <typename Body>
void expect_in_new_process(const char* settings, const Body& body, const char* on_stderr) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(
      {
        setenv("SNUGALLOC_CONF", settings, 1);
        setenv("CUDA_VISIBLE_DEVICES", "", 1);
        body();
        std::_Exit(testing::Test::HasFailure() ? 1 : 0);
      },
      testing::ExitedWithCode(0), on_stderr);
}

TEST(TorchPair, NeedsNoSetUpAndSharesTheDefaultAllocator) {
  expect_in_new_process(
      "backend:host",
      [] {
        void* buffer = snug_torch_malloc(mib, 0, nullptr);
        std::memset(buffer, 1, mib);
        const snug::Allocator shared;
        EXPECT_EQ(shared.stats().all.live.current, mib);
        snug_torch_free(buffer, mib, 0, nullptr);
        snug_torch_free(snug_torch_malloc(0, 0, nullptr), 0, 0, nullptr);
        EXPECT_EQ(shared.stats().all.live.current, 0);
        EXPECT_EQ(snug_destroy(shared.get()), SNUG_ERROR_INVALID_ARGUMENT);
      },
      "^$");
}

TEST(TorchPair, ThrowsWhenOutOfMemoryAndThenWorks) {
  expect_in_new_process(
      "backend:sim,hard_limit:8M",
      [] {
        try_malloc(9 * mib);
        EXPECT_NE(snug_torch_malloc(8 * mib, 0, nullptr), nullptr);
      },
      "threw: CUDA out of memory. snugalloc: .*requested 9.00 MiB.*Raise hard_limit");
}

TEST(TorchPair, ReportsADoubleFreeAndGoesOn) {
  expect_in_new_process(
      "backend:sim",
      [] {
        void* buffer = snug_torch_malloc(mib, 0, nullptr);
        snug_torch_free(buffer, mib, 0, nullptr);
        snug_torch_free(buffer, mib, 0, nullptr);
        EXPECT_EQ(snug_torch_malloc(mib, 0, nullptr), buffer);
      },
      "snugalloc: cannot free .*double free");
}

TEST(TorchPair, NeverFallsBackToHostMemory) {
  expect_in_new_process(
      "",
      [] {
        EXPECT_EQ(snug::Allocator().backend(), "host");
        try_malloc(1);
      },
      "threw: snugalloc: (no NVIDIA driver|cuInit failed)");
}

TEST(TorchPair, NamesBadSettingsAndDevices) {
  expect_in_new_process(
      "backend:sim,oops:1", [] { try_malloc(1); }, "SNUGALLOC_CONF: unknown setting 'oops'");
  expect_in_new_process("backend:sim", [] { try_malloc(1, 4); }, "threw: .*no device 4");
}

}  // namespace
