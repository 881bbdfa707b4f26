// Spilling, as a C caller has it.
#include "api/support.hpp"

namespace {

class SpillingApi : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(snug_create("backend:sim,hard_limit:64M,spill:1G", &allocator), SNUG_OK);
  }
  void TearDown() override { EXPECT_EQ(snug_destroy(allocator), SNUG_OK) << snug_last_error(); }

  const void* buffer_of(size_t size) {
    const snug_malloc_options options{.struct_size = sizeof(options)};
    void* pointer = nullptr;
    EXPECT_EQ(snug_malloc_with(allocator, size, &options, &pointer), SNUG_OK) << snug_last_error();
    return pointer;
  }

  snug_allocator* allocator = nullptr;
};

TEST_F(SpillingApi, StatisticsShowWhatHasSpilledAndMoved) {
  buffer_of(64 * mib);
  const void* late = buffer_of(64 * mib);
  EXPECT_EQ(snug_make_resident(allocator, 0, &late, 1), SNUG_OK) << snug_last_error();
  snug_stats stats{.struct_size = sizeof(stats)};
  ASSERT_EQ(snug_get_stats(allocator, 0, &stats), SNUG_OK);
  EXPECT_EQ(stats.all.held.current, 64 * mib);
  EXPECT_EQ(stats.spilled.current, 64 * mib);
  EXPECT_EQ(stats.moves, 1);
  EXPECT_EQ(stats.moved_in_bytes, 64 * mib);
  EXPECT_EQ(stats.moved_out_bytes, 64 * mib);
}

TEST_F(SpillingApi, MakeResidentChecksItsArguments) {
  const void* pointer = nullptr;
  EXPECT_EQ(snug_make_resident(allocator, 0, nullptr, 0), SNUG_OK);
  EXPECT_EQ(snug_make_resident(allocator, 0, &pointer, 1), SNUG_OK);
  EXPECT_TRUE(is_error(snug_make_resident(allocator, 0, nullptr, 1), SNUG_ERROR_INVALID_ARGUMENT,
                       "pointers"));
  EXPECT_EQ(snug_make_resident(allocator, 9, &pointer, 1), SNUG_ERROR_INVALID_DEVICE);
  pointer = this;
  EXPECT_TRUE(is_error(snug_make_resident(allocator, 0, &pointer, 1), SNUG_ERROR_INVALID_POINTER,
                       "no live buffer"));
}

TEST_F(SpillingApi, APoolCannotBothStayAndGoFirst) {
  for (const unsigned stays : {SNUG_STAY_ON_DEVICE, SNUG_KEEP_PAGES}) {
    const snug_pool_options options{.struct_size = sizeof(options),
                                    .flags = stays | SNUG_SPILL_FIRST};
    snug_pool pool = 0;
    EXPECT_TRUE(is_error(snug_create_pool(allocator, &options, &pool), SNUG_ERROR_INVALID_ARGUMENT,
                         "cannot both"));
  }
}

}  // namespace
