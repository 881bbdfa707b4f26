#include <atomic>
#include <cstring>
#include <random>
#include <thread>

#include "support/recorded.hpp"
#include "support/rig.hpp"
#include "support/threads.hpp"

namespace snug {
namespace {

TEST(Threads, RecordEveryCallWhileRecordingsComeAndGo) {
  const Scratch scratch;
  const std::string path = scratch / "job.snug";
  Rig rig({.devices = 2});
  Instance& runtime = *rig.runtime;
  const auto work = [&](std::size_t index) {
    LockedHeap& heap =
        runtime.heaps.at(static_cast<int>(index % 2), index < 6 ? Kind::device : Kind::pinned);
    for (std::size_t i = 1; i <= 1000; ++i) {
      heap.free(heap.allocate(i, nullptr), nullptr);
      if (i % 100 == 0) runtime.recording.mark_step();
    }
  };
  on_threads([&](std::size_t index) {
    for (int round = 0; index == 0 && round < 10; ++round) {
      runtime.recording.start(path, recording::Recording::Creation::at_once);
      runtime.recording.finish();
    }
    work(index);
  });
  runtime.recording.start(path, recording::Recording::Creation::at_once);
  on_threads(work);
  runtime.recording.finish();
  EXPECT_EQ(count_recorded(path, recording::Type::allocate), 1000 * thread_count);
  EXPECT_EQ(count_recorded(path, recording::Type::free), 1000 * thread_count);
  EXPECT_EQ(count_recorded(path, recording::Type::step), 10 * thread_count);
}

// Live buffers never come near the capacity, but busy frees do, so threads wait for each other.
TEST(Threads, ShareTwoFullDevicesWithoutEarlyReuseOrFalseShortage) {
  Rig rig({.devices = 2, .capacity = 384 * mib});
  on_threads([&](std::size_t index) {
    std::mt19937_64 random(index);
    const int number = static_cast<int>(index % 2);
    sim::SimDevice& device = rig.machine->device(number);
    LockedHeap& allocator = rig.runtime->heaps.at(number);
    StreamHandle stream = device.streams().create_stream();
    if (index >= thread_count / 2) attach(allocator, stream);
    for (int i = 0; i < 1500; ++i) {
      const std::size_t size = 1 + (random() % (i % 2 == 0 ? mib : 64 * mib));
      void* buffer = allocator.allocate(size, stream);
      device.claim(stream, to_address(buffer), size);
      device.launch(stream, to_address(buffer), size);
      rig.runtime->heaps.of(buffer).free(buffer, stream);
      if (random() % 16 == 0) device.streams().finish(stream);
      if (random() % 200 == 0) trim(allocator, 0);
    }
  });
  verify(*HeapLock(rig.runtime->heaps.at(1)));
  EXPECT_EQ(rig.allocator.stats().counts.frees, 1500 * thread_count / 2);
}

TEST(Threads, FreeEachOthersHostBuffersWithContentsIntact) {
  struct Header {
    std::size_t size;
    unsigned char fill;
  };
  Instance runtime({.backend = "host", .release_threshold = 32 * mib});
  std::array<std::atomic<void*>, 16> slots{};
  const auto check_and_free = [&](void* buffer) {
    if (buffer == nullptr) return;
    const Header header = *static_cast<Header*>(buffer);
    const auto* bytes = static_cast<unsigned char*>(buffer);
    for (std::size_t at = header.size - 1; at >= sizeof(Header); at = minus_or_zero(at, 64 * kib)) {
      ASSERT_EQ(bytes[at], header.fill);
    }
    runtime.heaps.of(buffer).free(buffer, nullptr);
  };
  on_threads([&](std::size_t index) {
    std::mt19937_64 random(index);
    for (int i = 0; i < 300; ++i) {
      const Header header{64 + (random() % (i % 4 == 0 ? 12 * mib : 64 * kib)),
                          static_cast<unsigned char>(random())};
      auto* bytes = static_cast<unsigned char*>(runtime.heaps.at(0).allocate(header.size, nullptr));
      for (std::size_t at = header.size - 1; at >= sizeof(Header);
           at = minus_or_zero(at, 64 * kib)) {
        bytes[at] = header.fill;
      }
      std::memcpy(bytes, &header, sizeof(header));
      check_and_free(slots.at(random() % slots.size()).exchange(bytes));
    }
  });
  for (auto& slot : slots) check_and_free(slot);
  verify(*HeapLock(runtime.heaps.at(0)));
  EXPECT_EQ(runtime.heaps.at(0).stats().live.all.current(), 0);
}

TEST(Threads, RemovingAHookWaitsForItsCalls) {
  Rig rig({.capacity = 2 * mib});
  rig.allocate(2 * mib);
  std::atomic<int> late_calls = 0;
  on_threads([&](std::size_t) {
    for (int i = 0; i < 30; ++i) {
      const auto removed = std::make_shared<std::atomic<bool>>(false);
      const std::uint64_t id = rig.runtime->hooks().add([removed, &late_calls](int, std::size_t) {
        std::this_thread::yield();
        late_calls += *removed ? 1 : 0;
      });
      EXPECT_TRUE(fails(Cause::out_of_memory, "", [&] { rig.allocate(1); }));
      rig.runtime->hooks().remove(id);
      *removed = true;
    }
  });
  EXPECT_EQ(late_calls, 0);
}

}  // namespace
}  // namespace snug
