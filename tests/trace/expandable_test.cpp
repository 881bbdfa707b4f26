// The model of PyTorch's expandable segments. traces_test.cpp compares it with the real one.
#include <gtest/gtest.h>

#include <random>

#include "trace/builder.hpp"
#include "trace/expandable/replay.hpp"
#include "trace/expandable/segment.hpp"

namespace snug::expandable {
namespace {

constexpr std::size_t page = 10;

Address place(Segment& segment, std::size_t size) {
  if (!segment.find_cached(size))
    segment.grow(segment.find_growth(size).value_or(Segment::Growth{}).start, size);
  const Address start = segment.find_cached(size).value_or(unlimited);
  segment.take(start, size);
  return start;
}

TEST(ExpandableSegment, PassesOverABlockThatCouldGrow) {
  Segment segment(page);
  const Address hole = place(segment, 6);
  place(segment, 2);
  segment.give(hole);
  EXPECT_EQ(segment.find_cached(2), hole);
}

TEST(ExpandableSegment, GrowsInTheLowestGapThatIsLargeEnough) {
  Segment segment(page);
  place(segment, 5);
  const Address middle = place(segment, 30);
  place(segment, 5);
  segment.give(middle);
  EXPECT_EQ(segment.release(), 2 * page);
  const auto growth_for = [&](std::size_t size) {
    const Segment::Growth growth = segment.find_growth(size).value_or(Segment::Growth{});
    return std::vector{growth.start, growth.bytes};
  };
  EXPECT_EQ(growth_for(15), (std::vector{middle, page}));
  EXPECT_EQ(growth_for(30), (std::vector{middle, 2 * page}));
  EXPECT_EQ(growth_for(31), (std::vector{4 * page, 4 * page}));
}

TEST(ExpandableSegment, KeepsJustThePagesThatLiveBlocksTouch) {
  std::mt19937 random(1);
  Segment segment(page);
  std::vector<Span> live;
  for (int round = 0; round < 2000; ++round) {
    const std::size_t size = 1 + (random() % 45);
    live.push_back({place(segment, size), size});
    if (live.size() > 20) {
      std::swap(live[random() % live.size()], live.back());
      segment.give(live.back().address);
      live.pop_back();
    }
    if (round % 7 != 0) continue;
    segment.release();
    std::set<Address> bytes;
    std::set<Address> pages;
    for (const Span block : live) {
      for (Address byte = block.address; byte < block.end(); ++byte) {
        ASSERT_TRUE(bytes.insert(byte).second);
        pages.insert(byte / page);
      }
    }
    ASSERT_EQ(bytes.size() + segment.cached(), pages.size() * page);
  }
}

// 40 MiB are cached for another stream or in a pool, and then 40 MiB more are needed.
bool fits_beside(const TraceBuilder::Buffer& cached, bool releases_pool = false) {
  TraceBuilder builder;
  builder.pool(1).keeps_pages = true;
  builder.allocate_at(1, cached);
  builder.free_at(1, cached);
  if (releases_pool) builder.release_pool(1);
  builder.allocate_at(2, {40 * mib});
  return !replay(std::move(builder).finish(), 60 * mib).out_of_memory;
}

TEST(ExpandableModel, GivesUpAnyCacheButAGraphs) {
  EXPECT_TRUE(fits_beside({.size = 40 * mib, .stream = 1}));
  EXPECT_FALSE(fits_beside({.size = 40 * mib, .pool = 1}));
  EXPECT_TRUE(fits_beside({.size = 40 * mib, .pool = 1}, /*releases_pool=*/true));
}

}  // namespace
}  // namespace snug::expandable
