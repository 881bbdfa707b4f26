// Kinds, views and copies through the public headers.
#include <gtest/gtest.h>

#include <array>
#include <limits>
#include <numeric>
#include <vector>

#include "api/support.hpp"
#include "snugalloc/pmr.hpp"
#include "snugalloc/snugalloc.hpp"

namespace snug {
namespace {

TEST(Kinds, EachHasItsOwnHeapAndAnyHandleFrees) {
  const Allocator allocator("backend:sim");
  const Allocator managed = allocator.of_kind(SNUG_KIND_MANAGED);
  const Allocator combined = managed.of_kind(SNUG_KIND_PINNED, SNUG_WRITE_COMBINED);
  const Buffer on_device(allocator, 10);
  char* shared = static_cast<char*>(managed.allocate(1000));
  const Buffer staged(combined, 30);
  EXPECT_EQ(allocator.stats().all.live.current, 10);
  EXPECT_EQ(managed.stats().all.live.current, 1000);
  EXPECT_EQ(combined.stats().all.live.current, 30);
  EXPECT_EQ(allocator.of_kind(SNUG_KIND_PINNED).stats().all.live.current, 0);
  EXPECT_STREQ(managed.heap_info().strategy, "buffers");
  EXPECT_EQ(combined.heap_info().kind, SNUG_KIND_PINNED);
  EXPECT_EQ(managed.of_kind(SNUG_KIND_DEVICE).get(), allocator.get());

  const snug_pointer_info info = allocator.pointer_info(shared + 999);
  EXPECT_EQ(info.kind, SNUG_KIND_MANAGED);
  EXPECT_EQ(info.base, shared);
  EXPECT_EQ(info.size, 1000);
  EXPECT_EQ(info.capacity, 1024);
  EXPECT_EQ(info.device_pointer, shared + 999);
  EXPECT_EQ(info.owned, 1);
  EXPECT_EQ(allocator.pointer_info(staged.data()).flags, SNUG_WRITE_COMBINED);
  allocator.deallocate(shared, nullptr);
  EXPECT_EQ(managed.stats().frees, 1);
}

TEST(Kinds, OnlyAStreamOrderedHandleReusesAtOnce) {
  const Allocator allocator("backend:sim");
  for (const unsigned flags : {0U, SNUG_STREAM_ORDERED}) {
    const Allocator pinned = allocator.of_kind(SNUG_KIND_PINNED, flags);
    pinned.trim(0);
    Buffer(pinned, 1).reset();
    EXPECT_EQ(pinned.stats().pending_bytes, flags == 0 ? 512 : 0);
  }
}

TEST(Kinds, MistakesAreNamed) {
  const Allocator allocator("backend:sim");
  snug_allocator* handle = nullptr;
  const auto bad = SNUG_ERROR_INVALID_ARGUMENT;
  EXPECT_TRUE(is_error(snug_allocator_of_kind(allocator.get(), SNUG_KIND_HOST, 0, &handle), bad,
                       "backend:host"));
  EXPECT_TRUE(is_error(
      snug_allocator_of_kind(allocator.get(), SNUG_KIND_MANAGED, SNUG_WRITE_COMBINED, &handle), bad,
      "flags 0x1"));
  EXPECT_TRUE(is_error(snug_destroy(allocator.of_kind(SNUG_KIND_PINNED).get()), bad,
                       "goes with its allocator"));
  EXPECT_TRUE(is_error(snug_copy(allocator.get(), nullptr, nullptr, 0, 0, nullptr, SNUG_READ_ONLY),
                       bad, "flags 0x4"));
  EXPECT_TRUE(is_error(
      snug_set_idle_reclaim(allocator.get(), std::numeric_limits<double>::quiet_NaN(), nullptr),
      bad, "not a time"));
  EXPECT_TRUE(is_error(snug_enable_peer_access(allocator.get(), 0, 1), SNUG_ERROR_INVALID_DEVICE,
                       "no device 1"));
  EXPECT_TRUE(allocator.can_access_peer(0, 0));
}

TEST(Kinds, SettersReturnTheOldValueAndShowInTheInfo) {
  const Allocator allocator(
      "backend:sim,memory_limit:1M,cache_limit:2M,wired_limit:3M,idle_reclaim:1h");
  EXPECT_EQ(allocator.set_memory_limit(0, 4), mib);
  EXPECT_EQ(allocator.set_cache_limit(0, 5), 2 * mib);
  EXPECT_EQ(allocator.set_wired_limit(0, 6), 3 * mib);
  EXPECT_EQ(allocator.set_idle_reclaim(std::chrono::minutes(5)), std::chrono::hours(1));
  const snug_heap_info info = allocator.heap_info();
  EXPECT_EQ(std::vector({info.memory_limit, info.cache_limit, info.wired_limit, info.hard_limit}),
            std::vector<std::size_t>({4, 5, 6, SNUG_UNLIMITED}));
}

TEST(Kinds, RegisteredMemoryIsPinnedForAWhile) {
  const Allocator allocator("backend:sim");
  std::vector<int> mine(100);
  {
    const RegisteredHost registered(allocator, mine);
    const RegisteredHost nothing(allocator, View(mine).subview(0, 0));
    const snug_pointer_info info = allocator.pointer_info(&mine[50]);
    EXPECT_EQ(info.kind, SNUG_KIND_PINNED);
    EXPECT_EQ(info.base, mine.data());
    EXPECT_EQ(info.owned, 0);
  }
  const snug_pointer_info info = allocator.pointer_info(mine.data());
  EXPECT_EQ(info.kind, SNUG_KIND_HOST);
  EXPECT_EQ(info.device, SNUG_HOST);
  EXPECT_EQ(info.device_pointer, nullptr);
}

TEST(Views, AreCheckedAndNeverOwn) {
  const Allocator allocator("backend:sim");
  const Buffer owner(allocator, 100);
  EXPECT_EQ(owner.view(10, 50).subview(50, 0).data(), static_cast<char*>(owner.data()) + 60);
  EXPECT_THROW(static_cast<void>(owner.view(10, 91)), Error);
  EXPECT_THROW(static_cast<void>(owner.view(10, 50).subview(1, SIZE_MAX)), Error);
  {
    Buffer wrapped = Buffer::wrap(owner.view(0, 40));
    EXPECT_TRUE(owner.owns() && !wrapped.owns());
    EXPECT_EQ(wrapped.size(), 40);
    wrapped.reset();
    wrapped = Buffer::wrap(owner);
  }
  EXPECT_EQ(allocator.stats().frees, 0);
}

TEST(Views, CarryTheirBoundsIntoCopies) {
  const Allocator allocator("backend:sim");
  const Buffer buffer(allocator, 4 * sizeof(double));
  std::array<double, 4> values{1, 2, 3, 4};
  allocator.copy(buffer, values, {.wait = false});
  allocator.fill(buffer.view(8, 16), 0.1);
  EXPECT_THROW(allocator.copy(buffer.view(0, 31), values), Error);
  EXPECT_THROW(
      allocator.copy_3d(buffer.view(0, 31), values, {.width = 16, .height = 2, .depth = 1}), Error);
  EXPECT_THROW(allocator.copy_3d(buffer.view(0, 0), values, {.width = 1, .height = 1, .depth = 1}),
               Error);
  allocator.copy(values, buffer, {.wait = false});
  allocator.synchronize();
  EXPECT_EQ(values, (std::array{1.0, 0.1, 0.1, 4.0}));
}

TEST(Views, ZeroBytesIsValidEverywhere) {
  const Allocator managed = Allocator("backend:sim").of_kind(SNUG_KIND_MANAGED);
  Buffer empty(managed, 0);
  managed.copy(empty, empty.view(0, 0));
  managed.copy_3d(empty, empty, {.width = 4, .height = 0, .depth = 4});
  managed.fill(empty, 1);
  managed.prefetch(empty, SNUG_HOST);
  managed.advise(empty, SNUG_ADVICE_READ_MOSTLY, 0);
  empty.reset_deferred();
  EXPECT_EQ(managed.stats().allocations, 0);
}

TEST(Deferring, ABufferThatWasHandedOverWaitsForEveryStream) {
  const Allocator allocator("backend:sim");
  Buffer(allocator, mib).reset_deferred();
  Buffer handed_over(allocator, mib);
  handed_over.set_stream(SNUG_STREAM_ANY);
  handed_over.reset_deferred();
  allocator.trim(0, SNUG_UNLIMITED);
  EXPECT_EQ(allocator.stats().frees, 2);
  EXPECT_EQ(allocator.stats().pending_bytes, mib);
}

TEST(Pmr, BacksStandardContainers) {
  for (const Allocator& allocator :
       {Allocator("backend:host,hard_limit:8M"),
        Allocator("backend:sim,pinned_limit:8M").of_kind(SNUG_KIND_PINNED)}) {
    PmrResource resource(allocator);
    {
      std::pmr::vector<int> numbers(1000, &resource);
      std::iota(numbers.begin(), numbers.end(), 1);
      EXPECT_EQ(allocator.stats().all.live.current, 4000);
      EXPECT_THROW(numbers.resize(8 * mib), std::bad_alloc);
      EXPECT_EQ(numbers.back(), 1000);
    }
    void* nothing = resource.allocate(0, 4096);
    EXPECT_TRUE(nothing != nullptr && reinterpret_cast<std::uintptr_t>(nothing) % 4096 == 0);
    resource.deallocate(nothing, 0, 4096);
    EXPECT_EQ(allocator.stats().all.live.current, 0);
    EXPECT_TRUE(resource == PmrResource(allocator) && resource != *std::pmr::new_delete_resource());
  }
  EXPECT_THROW(PmrResource(Allocator("backend:sim")), Error);
}

}  // namespace
}  // namespace snug
