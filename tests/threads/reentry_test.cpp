// A pool's own function runs under the heap's lock, and a garbage collector may run inside it.
#include <gtest/gtest.h>

#include <array>
#include <string_view>
#include <vector>

#include "base/units.hpp"
#include "core/block.hpp"
#include "snugalloc/snugalloc.h"

namespace snug {
namespace {

TEST(Reentry, Case22FreesAndTheEndsOfPoolsArePutOffAndTheRestIsRefused) {
  snug_allocator* allocator = nullptr;
  ASSERT_EQ(snug_create("backend:host", &allocator), SNUG_OK);
  struct Garbage {
    snug_allocator* allocator = nullptr;
    std::array<void*, 3> buffers{};
    snug_pool graph = 0;
    std::vector<std::byte> memory = std::vector<std::byte>(4 * mib);
  } garbage{allocator};
  for (void*& buffer : garbage.buffers) {
    ASSERT_EQ(snug_malloc(allocator, kib, 0, nullptr, &buffer), SNUG_OK);
  }
  ASSERT_EQ(snug_create_pool(allocator, nullptr, &garbage.graph), SNUG_OK);
  ASSERT_EQ(snug_begin_capture(allocator, garbage.graph, 0), SNUG_OK);

  const auto collect = [](void* context, size_t /*size*/, int /*device*/) {
    auto& own = *static_cast<Garbage*>(context);
    EXPECT_EQ(snug_free(own.allocator, own.buffers[0], nullptr), SNUG_OK);
    EXPECT_EQ(snug_free_as_allocated(own.allocator, own.buffers[1]), SNUG_OK);
    EXPECT_EQ(snug_free_from_host(own.allocator, own.buffers[2]), SNUG_OK);
    EXPECT_EQ(snug_end_capture(own.allocator, own.graph, 0), SNUG_OK);
    EXPECT_EQ(snug_release_pool(own.allocator, own.graph), SNUG_OK);
    EXPECT_EQ(snug_trim_pool(own.allocator, own.graph), SNUG_OK);
    void* more = nullptr;
    EXPECT_EQ(snug_malloc(own.allocator, kib, 0, nullptr, &more), SNUG_ERROR_UNSUPPORTED);
    EXPECT_EQ(snug_trim(own.allocator, 0, 0), SNUG_ERROR_UNSUPPORTED);
    return to_pointer(align_up(snug::to_address(own.memory.data()), min_alignment));
  };
  const snug_pool_options options{.struct_size = sizeof(options),
                                  .allocate = collect,
                                  .release = [](void*, void*, size_t, int) {},
                                  .context = &garbage};
  snug_malloc_options request{.struct_size = sizeof(request)};
  ASSERT_EQ(snug_create_pool(allocator, &options, &request.pool), SNUG_OK);
  void* buffer = nullptr;
  ASSERT_EQ(snug_malloc_with(allocator, 100, &request, &buffer), SNUG_OK);

  EXPECT_EQ(snug_release_pool(allocator, garbage.graph), SNUG_ERROR_INVALID_ARGUMENT);
  EXPECT_NE(std::string_view(snug_last_error()).find("there is no pool"), std::string_view::npos);
  snug_stats stats{.struct_size = sizeof(stats)};
  ASSERT_EQ(snug_get_stats(allocator, 0, &stats), SNUG_OK);
  EXPECT_EQ(stats.all.live.current, 100);
  EXPECT_EQ(snug_destroy(allocator), SNUG_OK);
}

}  // namespace
}  // namespace snug
