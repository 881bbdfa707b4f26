// Failures that users of other pinned allocators report.
#include <cstring>

#include "backend/host/system.hpp"
#include "contract/fixture.hpp"
#include "support/resident.hpp"

namespace snug {
namespace {

class PinnedCases : public PerBackend {};

TEST_P(PinnedCases, SizesAreNotRoundedToPowersOfTwo) {
  for (const std::size_t size : {(129 * mib) + (mib / 2), 10 * gib}) {
    if (host::unclaimed().free < size + (4 * gib)) GTEST_SKIP() << "too little host memory";
    Instance runtime(backend(), {});
    LockedHeap& pinned = runtime.heaps.at(0, Kind::pinned);
    pinned.allocate(size, nullptr, 1, true);
    EXPECT_LE(pinned.stats().held.all.peak(), size + (2 * mib));
  }
}

TEST_P(PinnedCases, ATrimGivesTheMemoryBackToTheSystem) {
  Instance runtime(backend(), {});
  LockedHeap& pinned = runtime.heaps.at(0, Kind::pinned);
  void* buffer = pinned.allocate(gib, nullptr, 1, true);
  std::memset(buffer, 1, gib);
  const std::size_t resident = resident_bytes();
  pinned.free(buffer, nullptr);
  trim(pinned, 0);
  EXPECT_LE(resident_bytes() + gib, resident + (16 * mib));
}

INSTANTIATE_TEST_SUITE_P(Backends, PinnedCases, testing::ValuesIn(backend_names()),
                         name_of_backend);

}  // namespace
}  // namespace snug
