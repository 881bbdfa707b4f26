// What a heap promises, for every strategy and kind that each backend offers.
#include <algorithm>
#include <cstring>
#include <random>
#include <tuple>

#include "contract/fixture.hpp"
#include "features/copies/copies.hpp"

namespace snug {
namespace {

using Offering = std::tuple<std::string_view, StrategyName, Kind>;

class HeapContract : public OnBackend, public testing::WithParamInterface<Offering> {
 protected:
  void SetUp() override {
    const auto [name, strategy, chosen] = GetParam();
    open(name);
    if (IsSkipped()) return;
    if (!may_use(chosen)) GTEST_SKIP() << "SNUG_TEST_GPU_MANAGED=1 tests managed memory on a GPU";
    const MemoryTraits traits = backend()->device(0).memory(chosen).traits();
    if (strategy == StrategyName::paged && traits.granularity == 0) GTEST_SKIP() << traits.caveat;
    runtime = std::make_unique<Instance>(backend(), Settings{.strategy = strategy});
    heap = &runtime->heaps.at(0, chosen);
    ASSERT_EQ(heap->strategy().name, strategy);
  }

  void TearDown() override {
    if (heap != nullptr) verify(*HeapLock(*heap));
  }

  [[nodiscard]] void* allocate(std::size_t size, StreamHandle stream = nullptr,
                               std::size_t alignment = 1) const {
    return heap->allocate(size, stream, alignment, heap->kind() != Kind::device);
  }
  [[nodiscard]] std::size_t held() const { return heap->stats().held.all.current(); }

  std::unique_ptr<Instance> runtime;
  LockedHeap* heap = nullptr;
};

TEST_P(HeapContract, BuffersAreAlignedKeepTheirBytesAndAreFound) {
  EXPECT_EQ(allocate(0), nullptr);
  std::vector<std::pair<void*, Bytes>> buffers;
  for (const std::size_t size : {std::size_t{1}, 513 * kib, mib, mib + 1, (5 * mib) + 7}) {
    for (const std::size_t alignment : {min_alignment, 64 * kib}) {
      const auto& [pointer, bytes] =
          buffers.emplace_back(allocate(size, nullptr, alignment),
                               Bytes(size, static_cast<unsigned char>(buffers.size())));
      EXPECT_EQ(to_address(pointer) % alignment, 0);
      upload(*runtime, pointer, bytes);
    }
  }
  for (const auto& [pointer, bytes] : buffers) {
    EXPECT_TRUE(download(*runtime, pointer, bytes.size()) == bytes);
    if (heap->kind() != Kind::device) {
      EXPECT_EQ(std::memcmp(pointer, bytes.data(), std::min(bytes.size(), 4 * kib)), 0);
    }
    const Address last = to_address(pointer) + bytes.size() - 1;
    const Place place = locate(*runtime, last);
    EXPECT_EQ(place.kind, heap->kind());
    EXPECT_EQ(place.bounds.address, to_address(pointer));
    EXPECT_EQ(place.bounds.size, bytes.size());
    EXPECT_NE(device_address(heap->device(), place, last), 0);
    runtime->free(pointer, nullptr);
    EXPECT_TRUE(fails(Cause::invalid_pointer, "freed already",
                      [&, stale = pointer] { runtime->free(stale, nullptr); }));
  }
  trim(*heap, 0);
  EXPECT_EQ(held(), 0);
}

TEST_P(HeapContract, CachesWithinItsLimits) {
  const auto cycle = [&] {
    heap->free(allocate(12 * mib), nullptr);
    streams().synchronize(nullptr);
  };
  cycle();
  const std::uint64_t calls = heap->stats().counts.driver_calls;
  cycle();
  EXPECT_EQ(heap->stats().counts.driver_calls, calls);

  set_hard_limit(*heap, 32 * mib);
  void* large = allocate(30 * mib);
  EXPECT_TRUE(fails(Cause::out_of_memory, "limit 32.00 MiB",
                    [&] { heap->free(allocate(4 * mib), nullptr); }));
  EXPECT_LE(heap->stats().held.all.peak(), 32 * mib);
  set_cache_limit(*heap, 0);
  heap->free(large, nullptr);
  EXPECT_EQ(held(), 0);
}

// The work goes straight to the backend, so only the order of the frees protects it. Streams are
// destroyed with work unfinished, and one is attached.
TEST_P(HeapContract, MemoryIsNotReusedUnderQueuedWork) {
  constexpr std::size_t rounds = 300;
  constexpr std::size_t sample = 64;
  std::mt19937 random(1);
  Transfers& transfers = heap->device().transfers();
  Instance observer(backend(), {});
  auto* seen = static_cast<std::uint32_t*>(
      observer.heaps.at(0, Kind::pinned).allocate(rounds * sample, nullptr, 1, true));
  std::vector<StreamHandle> lanes{streams().create_stream(), streams().create_stream(),
                                  streams().create_stream()};
  runtime->attachments.attach(0, lanes[0]);
  for (std::uint32_t round = 0; round < rounds; ++round) {
    StreamHandle& lane = lanes[random() % lanes.size()];
    const std::size_t size = (1 + (random() % 3)) * (random() % 2 == 0 ? 64 * kib : 512 * kib);
    void* buffer = allocate(size, lane);
    const Address address = to_address(buffer);
    if (heap->kind() != Kind::device) std::memset(buffer, 0xff, sample);
    transfers.fill({device_address(heap->device(), locate(*runtime, address), address), size},
                   round, 4, lane);
    transfers.copy(to_address(seen) + (round * sample), address, sample, lane);
    heap->free(buffer, lane);
    if (&lane != lanes.data() && random() % 8 == 0) {
      streams().destroy_stream(lane);
      lane = streams().create_stream();
    }
  }
  trim(*heap, 0);
  EXPECT_EQ(held(), 0);
  for (std::size_t word = 0; word < rounds * sample / 4; ++word)
    ASSERT_EQ(seen[word], word / (sample / 4));
  runtime->attachments.detach(0, lanes[0]);
  for (StreamHandle lane : lanes) streams().destroy_stream(lane);
}

TEST_P(HeapContract, TakesHintsIfManagedAndRefusesThemIfNot) {
  void* buffer = allocate(4 * mib);
  const Span span{to_address(buffer), 4 * mib};
  if (heap->kind() != Kind::managed) {
    EXPECT_TRUE(
        fails(Cause::invalid_argument, "not managed", [&] { prefetch(*runtime, span, 0, {}); }));
    return;
  }
  std::memset(buffer, 7, span.size);
  for (const int place : {0, host_index}) {
    for (int advice = 0; advice <= static_cast<int>(Advice::unset_accessed_by); ++advice) {
      advise(*runtime, span, static_cast<Advice>(advice), place);
    }
    prefetch(*runtime, span, place, {});
  }
  EXPECT_TRUE(download(*runtime, buffer, span.size) == Bytes(span.size, 7));
}

INSTANTIATE_TEST_SUITE_P(Offerings, HeapContract,
                         testing::Combine(testing::ValuesIn(backend_names()),
                                          testing::Values(StrategyName::paged,
                                                          StrategyName::segments,
                                                          StrategyName::buffers),
                                          testing::ValuesIn(kinds)),
                         [](const auto& each) {
                           std::string name = fmt::format("{}_{}_{}", std::get<0>(each.param),
                                                          name_of(std::get<1>(each.param)),
                                                          name_of(std::get<2>(each.param)));
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

}  // namespace
}  // namespace snug
