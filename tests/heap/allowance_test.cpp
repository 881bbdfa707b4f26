// What the heap spends on staying tight, and what it keeps apart.
#include <numeric>
#include <random>

#include "support/rig.hpp"

namespace snug {
namespace {

// Each request needs a new alias, and spares the heap little.
struct ShiftingHoles {
  explicit ShiftingHoles(Rig& used) : rig(used) {
    for (void*& buffer : buffers) buffer = rig.allocate(size);
  }

  void run() {
    for (std::size_t i = 0; i + 2 < buffers.size(); ++i) {
      rig.free(buffers[i]);
      rig.free(buffers[i + 2]);
      rig.free(rig.use(2 * size));
      buffers[i] = rig.allocate(size);
      buffers[i + 2] = rig.allocate(size);
      rig.streams.finish_all();
    }
  }

  static constexpr std::size_t size = 16 * mib;
  Rig& rig;
  std::vector<void*> buffers = std::vector<void*>(1000);
};

TEST(Allowance, UnderALimitEveryAliasIsMappedAndOldOnesAreUnmapped) {
  Rig rig;
  ShiftingHoles job(rig);
  set_hard_limit(rig.allocator, rig.held());
  job.run();
  EXPECT_EQ(rig.allocator.stats().counts.loans, job.buffers.size() - 2);
  EXPECT_LE(rig.outstanding().mappings, rig.outstanding().pages + (2 * std::size_t{256}));
}

TEST(Allowance, OnAFullDeviceToo) {
  Rig rig({.capacity = 1000 * ShiftingHoles::size});
  ShiftingHoles job(rig);
  job.run();
  EXPECT_EQ(rig.allocator.stats().counts.loans, job.buffers.size() - 2);
  EXPECT_EQ(rig.allocator.stats().counts.shortages, 0);
}

TEST(Allowance, WithRoomTheHeapGrowsOnceItsAliasesHaveCostEnoughAndATrimStartsOver) {
  Rig rig;
  for (int run = 0; run < 2; ++run) {
    std::vector<void*> buffers(400);
    for (void*& buffer : buffers) buffer = rig.allocate(64 * mib);
    // Each request joins another sixteen holes.
    for (std::size_t first = 0; first + 32 < buffers.size(); ++first) {
      for (std::size_t i = first; i < first + 32; i += 2) rig.free(buffers[i]);
      rig.free(rig.use(gib));
      for (std::size_t i = first; i < first + 32; i += 2) buffers[i] = rig.allocate(64 * mib);
    }
    EXPECT_GT(rig.allocator.stats().counts.loans, 30);
    EXPECT_LT(rig.allocator.stats().counts.loans, 100);
    EXPECT_EQ(rig.held(), (400 * (64 * mib)) + gib);
    for (void* buffer : buffers) rig.free(buffer);
    trim(rig.allocator, 0);
    HeapLock(rig.allocator)->stats.reset_totals();
  }
}

TEST(Allowance, BuffersThatAreRemadeALittleLargerGetNoLoans) {
  Rig rig;
  std::vector<void*> cache(64);
  for (std::size_t size = 16 * mib; size < 24 * mib; size += 64 * kib) {
    for (void*& buffer : cache) rig.free(std::exchange(buffer, rig.allocate(size)));
  }
  EXPECT_EQ(rig.allocator.stats().counts.loans, 0);
  const Stats stats = rig.allocator.stats();
  EXPECT_LE(stats.held.all.peak(), stats.live.all.peak() / 100 * 103);
}

TEST(Annex, ResultsThatAreKeptDoNotSplitTheRoomOfTemporaries) {
  Rig rig;
  const void* place = nullptr;
  for (std::size_t i = 0; i < 500; ++i) {
    void* temporary = rig.use((64 + (i * 37 % 449)) * mib);
    if (i == 0) place = temporary;
    ASSERT_EQ(temporary, place) << i;
    rig.use(3 * mib);
    rig.free(temporary);
  }
  EXPECT_LE(rig.held(), (512 + 1500 + 20) * mib);
}

TEST(Annex, TakesNoTemporaryForOneThatStaysBecauseItsMemoryWasIdle) {
  Rig rig;
  for (int i = 0; i < 8; ++i) {
    void* temporary = rig.use(200 * mib);
    EXPECT_GT(to_address(rig.use(20 * mib)), to_address(temporary) + gib) << i;
    rig.free(temporary);
    rig.streams.finish_all();
    trim(rig.allocator, unlimited);
  }
}

TEST(Annex, DoesNotGrowForTemporariesWhileTheFrontierIsFree) {
  Rig rig;
  rig.free(rig.use(gib));
  for (int step = 0; step < 10; ++step) {
    std::vector<void*> live{rig.use(256 * mib)};
    for (int i = 0; i < 100; ++i) live.push_back(rig.use(4 * mib));
    for (void* buffer : live) rig.free(buffer);
  }
  EXPECT_LE(rig.held(), gib + (16 * mib));
}

TEST(Annex, CostsNothingWhenAllThatIsAskedForOnlyJustFits) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  for (int job = 0; job < 200; ++job) {
    std::vector<std::size_t> sizes(5);
    for (std::size_t& size : sizes) {
      size = ((random() % 2 == 0 ? 2 : 20 + (random() % 80)) * mib) + (512 * (random() % 4096));
    }
    Rig rig({}, {.hard_limit = align_up(std::reduce(sizes.begin(), sizes.end()), 2 * mib)});
    for (const std::size_t size : sizes) ASSERT_NO_THROW(rig.allocate(size)) << job;
  }
}

TEST(Annex, IsNotFilledWithAllThatFollowsOneLargeWeight) {
  Rig rig({.capacity = 4 * gib});
  rig.allocate(512 * mib);
  std::vector<void*> temporaries(200);
  for (void*& temporary : temporaries) {
    temporary = rig.allocate((11 * mib) + (100 * kib));
    rig.allocate(1300 * kib);
  }
  for (void* temporary : temporaries) rig.free(temporary);
  EXPECT_NO_THROW(rig.allocate(3200 * mib));
}

TEST(Annex, StaysWithinTheHardLimit) {
  Rig rig({}, {.hard_limit = gib});
  rig.free(rig.use(900 * mib));
  for (int i = 0; i < 200; ++i) {
    void* temporary = rig.use(200 * mib);
    rig.use(4 * mib);
    rig.free(temporary);
  }
  EXPECT_LE(rig.allocator.stats().held.all.peak(), gib);
}

}  // namespace
}  // namespace snug
