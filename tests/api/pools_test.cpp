// Pools, sleep, sharing and events, as a C caller has them.
#include <array>
#include <vector>

#include "api/support.hpp"

namespace {

class PoolsApi : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(snug_create("backend:sim", &allocator), SNUG_OK); }
  void TearDown() override { EXPECT_EQ(snug_destroy(allocator), SNUG_OK) << snug_last_error(); }

  snug_pool pool_with(snug_pool_options options) {
    options.struct_size = sizeof(options);
    snug_pool pool = 0;
    EXPECT_EQ(snug_create_pool(allocator, &options, &pool), SNUG_OK) << snug_last_error();
    return pool;
  }

  void* buffer_of(int value, snug_pool pool = 0, void* address = nullptr) {
    const snug_malloc_options options{
        .struct_size = sizeof(options), .pool = pool, .address = address};
    void* pointer = nullptr;
    EXPECT_EQ(snug_malloc_with(allocator, 4096, &options, &pointer), SNUG_OK) << snug_last_error();
    EXPECT_EQ(snug_copy(allocator, pointer, &value, sizeof(value), 0, nullptr, SNUG_WAIT), SNUG_OK);
    return pointer;
  }

  int value_at(const void* pointer) {
    int value = 0;
    EXPECT_EQ(snug_copy(allocator, &value, pointer, sizeof(value), 0, nullptr, SNUG_WAIT), SNUG_OK);
    return value;
  }

  snug_tag_info info_on(const char* tag) {
    snug_tag_info info{.struct_size = sizeof(info)};
    EXPECT_EQ(snug_get_tag_info(allocator, tag, &info), SNUG_OK) << snug_last_error();
    return info;
  }

  snug_allocator* allocator = nullptr;
};

TEST_F(PoolsApi, APoolMadeInsideAnotherSleepsWithIt) {
  ASSERT_EQ(snug_use_pool(allocator, pool_with({.tag = "weights"}), nullptr), SNUG_OK);
  void* outer = buffer_of(1);
  void* inner = buffer_of(2, pool_with({}));
  ASSERT_EQ(snug_use_pool(allocator, 0, nullptr), SNUG_OK);
  ASSERT_EQ(snug_sleep(allocator, "weights", 0), SNUG_OK);
  EXPECT_EQ(info_on("weights").held_bytes, 0);
  EXPECT_EQ(info_on("weights").saved_bytes, 8192);
  EXPECT_EQ(info_on("weights").asleep, 1);
  ASSERT_EQ(snug_wake(allocator, "weights"), SNUG_OK);
  EXPECT_EQ(value_at(outer), 1);
  EXPECT_EQ(value_at(inner), 2);
}

TEST_F(PoolsApi, ACaptureMakesThePoolKeepItsAddresses) {
  const snug_pool pool = pool_with({});
  ASSERT_EQ(snug_begin_capture(allocator, pool, 0), SNUG_OK);
  ASSERT_EQ(snug_end_capture(allocator, pool, 0), SNUG_OK);
  buffer_of(1, pool);
  void* second = buffer_of(2, pool);
  ASSERT_EQ(snug_free_as_allocated(allocator, second), SNUG_OK);
  EXPECT_EQ(buffer_of(3, pool, second), second);
  EXPECT_EQ(snug_release_pool(allocator, pool), SNUG_OK);
}

TEST_F(PoolsApi, ATicketOpensTheBuffer) {
  snug_ticket ticket;
  ASSERT_EQ(snug_export(allocator, buffer_of(7), &ticket), SNUG_OK) << snug_last_error();
  void* opened = nullptr;
  size_t size = 0;
  ASSERT_EQ(snug_import(allocator, &ticket, 0, &opened, &size), SNUG_OK) << snug_last_error();
  EXPECT_EQ(size, 4096);
  EXPECT_EQ(value_at(opened), 7);
  EXPECT_EQ(snug_close_import(allocator, opened), SNUG_OK);
}

TEST_F(PoolsApi, ObserversSeeEachStep) {
  std::vector<int32_t> types;
  const snug_observer note = [](void* seen, const snug_event* event) {
    static_cast<std::vector<int32_t>*>(seen)->push_back(event->type);
  };
  ASSERT_EQ(snug_add_observer(allocator, 0, note, &types), SNUG_OK);
  ASSERT_EQ(snug_free(allocator, buffer_of(1), nullptr), SNUG_OK);
  ASSERT_EQ(snug_trim(allocator, 0, 0), SNUG_OK);
  ASSERT_EQ(snug_remove_observer(allocator, 0, note, &types), SNUG_OK);
  buffer_of(1);
  ASSERT_EQ(snug_describe(allocator, 0, note, &types), SNUG_OK);
  EXPECT_EQ(types, (std::vector<int32_t>{SNUG_EVENT_MAPPED, SNUG_EVENT_ALLOCATED, SNUG_EVENT_FREED,
                                         SNUG_EVENT_CACHED, SNUG_EVENT_UNMAPPED, SNUG_EVENT_MAPPED,
                                         SNUG_EVENT_ALLOCATED}));
  snug_stats stats{.struct_size = sizeof(stats)};
  ASSERT_EQ(snug_get_stats(allocator, 0, &stats), SNUG_OK);
  EXPECT_EQ(stats.small_tally.buffers.added, 2);
  EXPECT_EQ(stats.all_tally.pieces.current, 1);
}

TEST_F(PoolsApi, BadArgumentsNameTheirCause) {
  const auto refused = [](snug_status status, const char* words) {
    return is_error(status, SNUG_ERROR_INVALID_ARGUMENT, words);
  };
  snug_pool pool = 0;
  const auto create = [&](snug_pool_options options) {
    options.struct_size = sizeof(options);
    return snug_create_pool(allocator, &options, &pool);
  };
  EXPECT_TRUE(refused(create({.strategy = "pagd"}), "paged"));
  EXPECT_TRUE(refused(create({.flags = SNUG_WAIT}), "flags"));
  EXPECT_TRUE(refused(create({.release = [](void*, void*, size_t, int) {}}), "both"));
  EXPECT_TRUE(refused(snug_use_pool(allocator, 1U << 30, nullptr), "no pool"));
  EXPECT_TRUE(refused(snug_sleep(allocator, nullptr, 0), "'tag' is null"));
  EXPECT_TRUE(refused(snug_wake(allocator, ""), "no pool has the tag"));
  EXPECT_TRUE(refused(snug_add_observer(allocator, 0, nullptr, nullptr), "'observer' is null"));
  EXPECT_TRUE(refused(snug_remove_observer(allocator, 0, nullptr, nullptr), "not added"));
  const snug_ticket blank{};
  void* pointer = nullptr;
  EXPECT_TRUE(refused(snug_import(allocator, &blank, 0, &pointer, nullptr), "no ticket"));
}

// As built against the first release's header.
TEST_F(PoolsApi, ShorterOptionsStillWork) {
  const std::array<size_t, 4> options{32, 0, 0, 0};
  void* pointer = nullptr;
  const void* bytes = options.data();
  EXPECT_EQ(
      snug_malloc_with(allocator, 1, static_cast<const snug_malloc_options*>(bytes), &pointer),
      SNUG_OK);
  EXPECT_NE(pointer, nullptr);
}

}  // namespace
