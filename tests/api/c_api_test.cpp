#include <gtest/gtest.h>

#include <array>
#include <cstring>
#include <string_view>
#include <thread>

#include "api/support.hpp"

extern "C" size_t live_bytes_seen_from_c(size_t size);

namespace {

// Whatever a test does wrong, a buffer made beforehand keeps its bytes and the heap stays usable.
class CApi : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(snug_create("backend:host", &allocator), SNUG_OK);
    bystander = static_cast<char*>(allocate(mib));
    std::memset(bystander, 'x', mib);
  }

  void TearDown() override {
    std::memset(allocate(4 * mib), 'y', 4 * mib);
    EXPECT_EQ(std::string_view(bystander, mib).find_first_not_of('x'), std::string_view::npos);
    EXPECT_EQ(snug_free(allocator, bystander, nullptr), SNUG_OK);
    EXPECT_EQ(snug_destroy(allocator), SNUG_OK);
  }

  [[nodiscard]] void* allocate(size_t size) const {
    void* pointer = nullptr;
    EXPECT_EQ(snug_malloc(allocator, size, 0, nullptr, &pointer), SNUG_OK) << snug_last_error();
    return pointer;
  }

  [[nodiscard]] snug_stats stats() const {
    snug_stats result{.struct_size = sizeof(snug_stats)};
    EXPECT_EQ(snug_get_stats(allocator, 0, &result), SNUG_OK);
    return result;
  }

  snug_allocator* allocator = nullptr;
  char* bystander = nullptr;
};

TEST(CHeader, WorksFromC) {
  EXPECT_EQ(live_bytes_seen_from_c(1234), 1234);
}

TEST_F(CApi, DescribesTheMachine) {
  const char* name = nullptr;
  int count = 0;
  size_t total = 0;
  EXPECT_EQ(snug_backend(allocator, &name), SNUG_OK);
  EXPECT_EQ(snug_device_count(allocator, &count), SNUG_OK);
  EXPECT_EQ(snug_device_memory(allocator, 0, nullptr, &total), SNUG_OK);
  EXPECT_STREQ(name, "host");
  EXPECT_EQ(count, 1);
  EXPECT_GT(total, mib);
}

TEST_F(CApi, ZeroBytesIsNullAndNullIsIgnored) {
  EXPECT_EQ(allocate(0), nullptr);
  EXPECT_EQ(snug_free(allocator, nullptr, nullptr), SNUG_OK);
  EXPECT_EQ(snug_record_stream(allocator, nullptr, nullptr), SNUG_OK);
  EXPECT_EQ(snug_destroy(nullptr), SNUG_OK);
}

TEST_F(CApi, BadPointersAreNamed) {
  void* freed = allocate(100);
  ASSERT_EQ(snug_free(allocator, freed, nullptr), SNUG_OK);
  const auto bad = SNUG_ERROR_INVALID_POINTER;
  EXPECT_TRUE(is_error(snug_free(allocator, freed, nullptr), bad, "double free"));
  EXPECT_TRUE(is_error(snug_record_stream(allocator, freed, nullptr), bad, "freed already"));
  EXPECT_TRUE(is_error(snug_free(allocator, bystander + 512, nullptr), bad, "512 bytes inside"));
  EXPECT_TRUE(is_error(snug_free(allocator, this, nullptr), bad, "no live buffer"));
}

TEST_F(CApi, SizesNearTheMaximumAreOutOfMemory) {
  for (const size_t size : {SIZE_MAX, SIZE_MAX - 511, (SIZE_MAX / 2) + 1}) {
    void* pointer = bystander;
    EXPECT_TRUE(is_error(snug_malloc(allocator, size, 0, nullptr, &pointer),
                         SNUG_ERROR_OUT_OF_MEMORY, "larger than the whole device"));
    EXPECT_EQ(pointer, nullptr);
  }
  EXPECT_EQ(stats().out_of_memory, 3);
  EXPECT_EQ(stats().allocations, 1);
}

TEST_F(CApi, AlignmentIsHonouredOrRefused) {
  void* pointer = nullptr;
  snug_malloc_options options{.struct_size = sizeof(options), .alignment = 16 * mib};
  ASSERT_EQ(snug_malloc_with(allocator, 100, &options, &pointer), SNUG_OK);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(pointer) % (16 * mib), 0);
  for (const size_t alignment : {size_t{3}, size_t{768}, 2048 * mib, SIZE_MAX}) {
    options.alignment = alignment;
    EXPECT_TRUE(is_error(snug_malloc_with(allocator, 100, &options, &pointer),
                         SNUG_ERROR_INVALID_ARGUMENT, "not a power of two"));
  }
}

TEST_F(CApi, BadDevicesAndNullArgumentsAreNamed) {
  void* pointer = nullptr;
  EXPECT_TRUE(is_error(snug_malloc(allocator, 1, 1, nullptr, &pointer), SNUG_ERROR_INVALID_DEVICE,
                       "no device 1: the host backend has 1 device"));
  EXPECT_TRUE(is_error(snug_trim(allocator, -1, 0), SNUG_ERROR_INVALID_DEVICE, "no device -1"));
  const snug_malloc_options far{.struct_size = sizeof(far), .device = int64_t{1} << 32};
  EXPECT_TRUE(is_error(snug_malloc_with(allocator, 1, &far, &pointer), SNUG_ERROR_INVALID_DEVICE,
                       "4294967296"));
  const auto bad = SNUG_ERROR_INVALID_ARGUMENT;
  EXPECT_TRUE(is_error(snug_malloc(nullptr, 1, 0, nullptr, &pointer), bad, "'allocator' is null"));
  EXPECT_TRUE(is_error(snug_malloc(allocator, 1, 0, nullptr, nullptr), bad, "'pointer' is null"));
  EXPECT_TRUE(is_error(snug_synchronize(allocator, 0, SNUG_STREAM_ANY), bad, "name one stream"));
  EXPECT_TRUE(
      is_error(snug_add_pressure_hook(allocator, nullptr, nullptr, nullptr), bad, "'hook'"));
}

TEST_F(CApi, StructsFromALaterHeaderWorkUnlessTheyUseNewFields) {
  struct {
    snug_malloc_options options{.struct_size = sizeof(snug_malloc_options) + 8};
    uint64_t new_field = 0;
  } later;
  void* pointer = nullptr;
  EXPECT_EQ(snug_malloc_with(allocator, 1, &later.options, &pointer), SNUG_OK);
  later.new_field = 1;
  EXPECT_TRUE(is_error(snug_malloc_with(allocator, 1, &later.options, &pointer),
                       SNUG_ERROR_UNSUPPORTED, "does not have"));

  std::array<snug_stats, 2> room{};
  EXPECT_TRUE(is_error(snug_get_stats(allocator, 0, room.data()), SNUG_ERROR_INVALID_ARGUMENT,
                       "sizeof(snug_stats)"));
  room[0].struct_size = room[1].struct_size = sizeof(room);
  EXPECT_EQ(snug_get_stats(allocator, 0, room.data()), SNUG_OK);
  EXPECT_EQ(room[0].allocations, 2);
  EXPECT_EQ(room[1].struct_size, 0);
}

TEST_F(CApi, StatisticsReachTheirFields) {
  ASSERT_EQ(snug_free(allocator, allocate((3 * mib) + 1), SNUG_STREAM_ANY), SNUG_OK);
  const snug_stats now = stats();
  EXPECT_EQ(now.small.live.current, mib);
  EXPECT_EQ(now.large.live.removed, (3 * mib) + 1);
  EXPECT_EQ(now.large.allocated.peak, (3 * mib) + 512);
  EXPECT_EQ(now.all.active.current, (4 * mib) + 512);
  EXPECT_EQ(now.all.held.added, 6 * mib);
  EXPECT_EQ(now.pending_bytes, (3 * mib) + 512);
  EXPECT_EQ(now.cached_bytes, (2 * mib) - 512);
  EXPECT_EQ(now.frees, 1);
  EXPECT_GT(now.driver_calls, 0);
}

TEST_F(CApi, APressureHookMakesRoom) {
  struct Garbage {
    snug_allocator* allocator;
    void* buffer;
  } garbage{allocator, allocate(8 * mib)};
  const auto collect = [](void* context, int /*device*/, size_t /*size*/) {
    auto* found = static_cast<Garbage*>(context);
    EXPECT_EQ(snug_free(found->allocator, found->buffer, nullptr), SNUG_OK);
  };
  uint64_t id = 0;
  ASSERT_EQ(snug_set_hard_limit(allocator, 0, 14 * mib, nullptr), SNUG_OK);
  ASSERT_EQ(snug_add_pressure_hook(allocator, collect, &garbage, &id), SNUG_OK);
  EXPECT_EQ(allocate(8 * mib), garbage.buffer);
  EXPECT_EQ(snug_remove_pressure_hook(allocator, id), SNUG_OK);
}

TEST_F(CApi, EachThreadHasItsOwnLastError) {
  const snug_status status = snug_trim(allocator, 7, 0);
  std::thread([&] {
    EXPECT_TRUE(is_error(snug_trim(allocator, 8, 0), status, "device 8"));
  }).join();
  EXPECT_TRUE(is_error(status, SNUG_ERROR_INVALID_DEVICE, "device 7"));
}

TEST(CApiSetUp, BadSettingsAreNamed) {
  snug_allocator* allocator = nullptr;
  EXPECT_TRUE(is_error(snug_create("backend:tpu", &allocator), SNUG_ERROR_UNAVAILABLE, "'tpu'"));
  EXPECT_TRUE(
      is_error(snug_create("limit:1G", &allocator), SNUG_ERROR_INVALID_ARGUMENT, "'limit'"));
  EXPECT_EQ(allocator, nullptr);
}

}  // namespace
