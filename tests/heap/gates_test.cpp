// Frees on the stream that allocated a buffer, by a caller that was working on another.
#include "support/rig.hpp"

namespace snug {
namespace {

constexpr std::size_t gated = 64 * mib;

TEST(GatedFree, TheAllocatingStreamReusesAtOnce) {
  Rig rig;
  StreamHandle side = rig.attached_stream();
  void* buffer = rig.use(gated, side);
  rig.runtime->free_gated(buffer, rig.attached_stream());
  EXPECT_EQ(rig.allocate(gated, side), buffer);
  EXPECT_EQ(rig.allocator.stats().pending(), 0);
}

TEST(GatedFree, OtherStreamsWaitForTheCurrentAndTheDefaultStream) {
  for (const bool on_default : {false, true}) {
    for (const bool attached : {false, true}) {
      Rig rig;
      StreamHandle side = rig.attached_stream();
      StreamHandle third = rig.attached_stream();
      StreamHandle current = attached ? rig.attached_stream() : rig.streams.create_stream();
      StreamHandle user = on_default ? nullptr : current;
      void* buffer = rig.allocate(gated, side);
      rig.launch(buffer, gated, user);
      rig.runtime->free_gated(buffer, current);
      EXPECT_NE(rig.allocate(gated, third), buffer);
      rig.streams.finish(user);
      EXPECT_EQ(rig.allocate(gated, third), buffer);
    }
  }
}

TEST(GatedFree, ATrimWaitsForTheCurrentStream) {
  Rig rig;
  StreamHandle current = rig.attached_stream();
  void* buffer = rig.allocate(gated, rig.attached_stream());
  rig.launch(buffer, gated, current);
  rig.runtime->free_gated(buffer, current);
  rig.allocator.trim(0);
  EXPECT_EQ(rig.held(), 0);
}

TEST(GatedFree, LaterFreesDoNotHoldBackEarlierOnes) {
  Rig rig;
  StreamHandle side = rig.attached_stream();
  StreamHandle third = rig.attached_stream();
  void* first = rig.allocate(gated, side);
  rig.allocate(2 * mib, side);
  void* second = rig.allocate(gated, side);
  rig.launch(first, gated, nullptr);
  rig.runtime->free_gated(first, nullptr);
  rig.allocate(gated, third);  // Asks, and finds the default stream busy.
  rig.launch(second, gated, nullptr);
  rig.runtime->free_gated(second, nullptr);
  rig.streams.finish(nullptr, 1);
  EXPECT_EQ(rig.allocate(gated, third), first);
  EXPECT_NE(rig.allocate(gated, third), second);
}

TEST(GatedFree, WorksAfterTheAllocatingStreamIsGone) {
  Rig rig;
  StreamHandle gone = rig.streams.create_stream();
  void* buffer = rig.use(gated, gone);
  rig.streams.destroy_stream(gone);
  rig.runtime->free_gated(buffer, nullptr);
  EXPECT_NE(rig.allocate(gated, rig.streams.create_stream()), buffer);
}

TEST(AnyStream, GetsOnlyIdleMemory) {
  Rig rig;
  void* busy = rig.use(gated);
  rig.free(busy);
  void* first = rig.allocator.allocate(gated, any_stream());
  rig.device.claim_for_host(to_address(first), gated);
  rig.launch(first, gated, rig.streams.create_stream());
  rig.free(first, any_stream());
  rig.streams.finish(nullptr);
  EXPECT_EQ(rig.allocator.allocate(gated, any_stream()), busy);
  rig.device.claim_for_host(to_address(rig.allocator.allocate(gated, any_stream())), gated);
}

}  // namespace
}  // namespace snug
