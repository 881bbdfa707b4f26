#include <gtest/gtest.h>

#include <cstring>
#include <vector>

#include "api/support.hpp"
#include "snugalloc/snugalloc.hpp"
#include "support/scratch.hpp"

namespace snug {
namespace {

TEST(CppApi, RecordsByTheSettingOrByACall) {
  const Scratch scratch;
  const Allocator allocator("backend:host,record:" + scratch / "first.snug");
  const Buffer buffer(allocator, 100);
  EXPECT_THROW(allocator.start_recording(scratch / "second.snug"), Error);
  allocator.stop_recording();
  allocator.mark_step();
  allocator.start_recording(scratch / "third.snug");
  EXPECT_EQ(scratch.names(), (std::set<std::string>{"first.snug", "third.snug"}));
  EXPECT_EQ(snug_start_recording(allocator.get(), nullptr), SNUG_ERROR_INVALID_ARGUMENT);
  EXPECT_THROW(Allocator("backend:host,record:" + scratch / "missing/job.snug"), Error);
}

TEST(CppApi, BuffersFreeOnceHoweverTheyAreMoved) {
  const Allocator allocator("backend:host");
  {
    std::vector<Buffer> buffers(1);
    for (std::size_t size = 0; size < 5; ++size) buffers.emplace_back(allocator, size);
    buffers[2] = std::move(buffers[5]);
    EXPECT_EQ(buffers[2].size(), 4);
    buffers[3].reset();
    EXPECT_EQ(buffers[3].data(), nullptr);
    EXPECT_EQ(allocator.stats().all.live.current, 4 + 3);
  }
  EXPECT_EQ(allocator.stats().frees, 4);
  EXPECT_EQ(allocator.stats().all.live.current, 0);
}

TEST(CppApi, ASpilledBufferIsMadeResident) {
  const Allocator allocator("backend:sim,hard_limit:64MiB,spill:1GiB");
  const Buffer first(allocator, 64 * mib);
  const Buffer second(allocator, 32 * mib);
  EXPECT_EQ(allocator.stats().spilled.current, 32 * mib);
  allocator.make_resident({second.data()});
  EXPECT_EQ(allocator.stats().moved_in_bytes, 32 * mib);
  EXPECT_THROW(allocator.make_resident({&first}), Error);
}

TEST(CppApi, ABufferKeepsItsAllocatorAlive) {
  const Buffer buffer(Allocator("backend:host"), mib, 0, nullptr, 4 * mib);
  std::memset(buffer.data(), 1, mib);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(buffer.data()) % (4 * mib), 0);
}

TEST(CppApi, StreamsReachTheAllocator) {
  const Allocator allocator("backend:sim");
  const AttachedStream attached(allocator, 0, nullptr);
  Buffer recorded(allocator, mib);
  recorded.record_stream(SNUG_STREAM_ANY);
  recorded.reset();
  Buffer moved(allocator, mib);
  moved.set_stream(SNUG_STREAM_ANY);
  moved.reset();
  EXPECT_EQ(allocator.stats().pending_bytes, 2 * mib);
}

TEST(CppApi, LimitsTrimAndResets) {
  const Allocator allocator("backend:host,hard_limit:8MiB,release_threshold:1G");
  EXPECT_THROW(Buffer(allocator, 9 * mib), OutOfMemory);
  EXPECT_EQ(allocator.set_hard_limit(0, SNUG_UNLIMITED), 8 * mib);
  EXPECT_EQ(allocator.set_release_threshold(0, SNUG_UNLIMITED), 1024 * mib);
  allocator.deallocate(allocator.allocate(9 * mib), nullptr);
  allocator.trim(0);
  allocator.reset_peaks();
  EXPECT_EQ(allocator.stats().all.held.peak, 0);
  EXPECT_EQ(allocator.stats().all.held.removed, 10 * mib);
  allocator.reset_totals();
  EXPECT_EQ(allocator.stats().all.held.removed, 0);
}

TEST(CppApi, ErrorsCarryStatusAndMessage) {
  try {
    const Buffer buffer(Allocator("backend:host"), 1, 3);
    FAIL() << "it did not throw";
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), SNUG_ERROR_INVALID_DEVICE);
    EXPECT_STREQ(error.what(), "there is no device 3: the host backend has 1 device");
  }
}

}  // namespace
}  // namespace snug
