// The driver's pools, and the figures that it gives of memory.
#include "hooks/program.hpp"

namespace snug::stand_in {
namespace {

std::size_t figure(int attribute, void* pool = default_pool()) {
  std::size_t value = 0;
  ok(cuMemPoolGetAttribute(pool, attribute, &value));
  return value;
}

void set_figure(int attribute, std::size_t value) {
  ok(cuMemPoolSetAttribute(default_pool(), attribute, &value));
}

Buffer allocate_from(void* pool, Stream stream) {
  Buffer buffer{.size = mib};
  ok(cuMemAllocFromPoolAsync(&buffer.address, mib, pool, stream.handle));
  return buffer;
}

TEST(Pools, OnlyTheDefaultOneIsServed) {
  const Stream stream = start();
  served(allocate_from(default_pool(), stream));
  void* own = new_pool();
  const Buffer theirs = allocate_from(own, stream);
  EXPECT_EQ(figure(pool_used, own), mib);
  free_on(stream, theirs);
  EXPECT_EQ(figure(pool_used, own), 0);
  EXPECT_EQ(device_of(allocate_from(default_pool(1), stream).pointer()), 1);
  DevicePointer address = 0;
  expect(cuda::error_invalid_value, cuMemAllocFromPoolAsync(&address, mib, nullptr, stream.handle));
}

TEST(Pools, TheProgramsOwnMayBeMadeCurrent) {
  const Stream stream = start();
  const Buffer before = served(allocate(mib, stream));
  void* own = new_pool();
  ok(cuDeviceSetMemPool(0, own));
  EXPECT_FALSE(is_served(allocate(mib, stream)));
  served(allocate_from(default_pool(), stream));
  free_on(stream, before);
  ok(cuDeviceSetMemPool(0, default_pool()));
  served(allocate(mib, stream));
  ok(cuDeviceSetMemPool(0, own));
  EXPECT_FALSE(is_served(allocate(mib, stream)));
  ok(cuMemPoolDestroy(own));
  served(allocate(mib, stream));
}

TEST(Pools, TheDefaultOneReportsWhatWasServedFromIt) {
  const Stream stream = start();
  allocate_plain(mib);
  allocate_tensor(mib, stream);
  served(allocate(3 * mib, stream));
  free_on(stream, allocate(8 * mib, stream));
  EXPECT_EQ(figure(pool_used), 3 * mib);
  EXPECT_EQ(figure(pool_used_peak), 11 * mib);
  EXPECT_GE(figure(pool_reserved), 3 * mib);
  EXPECT_GE(figure(pool_reserved_peak), 11 * mib);
  EXPECT_EQ(figure(pool_used, default_pool(1)), 0);

  ok(cuStreamSynchronize(stream.handle));
  set_figure(pool_used_peak, 0);
  set_figure(pool_reserved_peak, 0);
  EXPECT_EQ(figure(pool_used_peak), 3 * mib);
  EXPECT_EQ(figure(pool_reserved_peak), figure(pool_reserved));
  expect(cuda::error_invalid_value, cuMemPoolGetAttribute(default_pool(), pool_used, nullptr));
}

TEST(Pools, MemoryStaysReservedUpToTheThresholdUntilATrim) {
  const Stream stream = start();
  set_figure(pool_release_threshold, unlimited);
  free_on(stream, use(allocate(256 * mib, stream), stream));
  ok(cuStreamSynchronize(stream.handle));
  EXPECT_EQ(figure(pool_release_threshold), unlimited);
  EXPECT_EQ(figure(pool_reserved), 256 * mib);
  EXPECT_LE(free_bytes(), device_bytes - (256 * mib));

  ok(cuMemPoolTrimTo(default_pool(), 128 * mib));
  EXPECT_EQ(figure(pool_reserved), 128 * mib);
  ok(cuMemPoolTrimTo(default_pool(), 0));
  EXPECT_EQ(figure(pool_reserved), 0);
  EXPECT_EQ(used_bytes(0), 0);
}

TEST(Pools, ATrimDoesNotWaitAndSparesWhatWorkUses) {
  const Stream stream = start();
  const Buffer buffer = use(served(allocate(64 * mib, stream)), stream);
  free_on(stream, buffer);
  ok(cuMemPoolTrimTo(default_pool(), 0));
  EXPECT_TRUE(is_busy(stream));
  EXPECT_EQ(device_of(buffer.pointer()), 0);
}

TEST(Pools, WhatTheDriverWouldHaveReleasedCountsAsFree) {
  const Stream stream = start();
  const Buffer buffer = served(allocate(256 * mib, stream));
  EXPECT_EQ(free_bytes(), device_bytes - (256 * mib));
  free_on(stream, buffer);
  ok(cuStreamSynchronize(stream.handle));
  EXPECT_EQ(free_bytes(), device_bytes);
  EXPECT_GE(used_bytes(0), 256 * mib);
  use_device(1);
  EXPECT_EQ(free_bytes(), device_bytes);
}

TEST(Pools, AFrameworksCacheDoesNotCountAsFree) {
  const Stream stream = start();
  free_on(stream, served(allocate(mib, stream)));
  ok(snug_free(heap(), allocate_tensor(256 * mib, stream).pointer(), stream.handle));
  EXPECT_LE(free_bytes(), device_bytes - (255 * mib));
}

}  // namespace
}  // namespace snug::stand_in
