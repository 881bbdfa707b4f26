// What every backend promises, checked on each one that this machine has.
#include <algorithm>
#include <thread>

#include "contract/fixture.hpp"

namespace snug {
namespace {

class Contract : public PerBackend {
 protected:
  Memory& memory() { return backend()->device(0).memory(Kind::device); }
};

class PageContract : public Contract {
 protected:
  void SetUp() override {
    Contract::SetUp();
    if (!IsSkipped() && memory().traits().granularity == 0)
      GTEST_SKIP() << memory().traits().caveat;
  }
};

TEST_P(Contract, DescribesItself) {
  EXPECT_EQ(backend()->name(), GetParam());
  EXPECT_GE(backend()->device_count(), 1);
  EXPECT_EQ(&backend()->device(0), &backend()->device(0));
  EXPECT_FALSE(backend()->device(0).name().empty());
  EXPECT_TRUE(backend()->in_use(0));
  EXPECT_LE(memory().info().free, memory().info().total);
  EXPECT_TRUE(memory().traits().granularity != 0 || memory().traits().caveat != nullptr);
}

TEST_P(PageContract, SizesAreSane) {
  const MemoryTraits traits = memory().traits();
  EXPECT_TRUE(std::has_single_bit(traits.granularity));
  EXPECT_GT(traits.range_size, 0);
  EXPECT_EQ(traits.range_size % traits.granularity, 0);
}

TEST_P(PageContract, RangesAreAlignedAndDistinct) {
  const std::size_t size = memory().traits().range_size;
  const Address first = memory().reserve(size);
  const Address second = memory().reserve(size);
  EXPECT_EQ(first % memory().traits().granularity, 0);
  EXPECT_GE(std::max(first, second) - std::min(first, second), size);
  memory().unreserve(first, size);
  memory().unreserve(second, size);
}

TEST_P(PageContract, PagesTakeMemoryUntilReleased) {
  const std::size_t before = memory().info().free;
  const PageHandle page = memory().create_page(256 * mib);
  const std::size_t during = memory().info().free;
  memory().release_page(page, 256 * mib);
  EXPECT_LE(during, before - (256 * mib));
  EXPECT_GE(memory().info().free, during + (256 * mib));
}

TEST_P(PageContract, PageMovesBetweenAddresses) {
  const std::size_t size = 3 * memory().traits().granularity;
  const Address first = memory().reserve(2 * size);
  const Address second = first + size;
  const PageHandle page = memory().create_page(size);
  const bool alias = memory().traits().can_alias;
  EXPECT_NO_THROW({
    memory().map(first, size, page);
    memory().set_access(first, size);
    if (!alias) memory().unmap(first, size);
    memory().map(second, size, page);
    memory().set_access(second, size);
    if (alias) memory().unmap(first, size);
    memory().unmap(second, size);
    memory().release_page(page, size);
    memory().unreserve(first, 2 * size);
  });
}

TEST_P(PageContract, RunningOutIsReportedAsSuch) {
  const std::size_t too_much = align_up(memory().info().total + gib, gib);
  EXPECT_TRUE(fails(Cause::out_of_memory, "", [&] { memory().create_page(too_much); }));
}

TEST_P(Contract, PlainAllocationsTakeMemoryAndRunOutAsSuch) {
  const std::size_t before = memory().info().free;
  const Address address = memory().allocate(256 * mib);
  EXPECT_LE(memory().info().free, before - (256 * mib));
  memory().release(address, 256 * mib);
  EXPECT_TRUE(
      fails(Cause::out_of_memory, "", [&] { memory().allocate(memory().info().total + gib); }));
}

TEST_P(Contract, StreamsHaveIdsThatAreNeverRecycledUnlessTheySaySo) {
  EXPECT_EQ(streams().identify(nullptr).id, default_stream_id);
  std::vector<StreamId> seen{default_stream_id};
  for (int i = 0; i < 4; ++i) {
    StreamHandle stream = streams().create_stream();
    const StreamIdentity identity = streams().identify(stream);
    EXPECT_FALSE(identity.capturing || identity.per_thread);
    EXPECT_EQ(streams().identify(stream).id, identity.id);
    EXPECT_EQ(&streams().owner(stream), &streams());
    // A backend with no streams of its own gives out the default one.
    if (!identity.recyclable) {
      EXPECT_EQ(std::ranges::count(seen, identity.id) == 0, stream != nullptr);
    }
    seen.push_back(identity.id);
    streams().destroy_stream(stream);
  }
}

TEST_P(Contract, EventsOutliveTheirStreamsAndWorkOnAnyThread) {
  StreamHandle stream = streams().create_stream();
  const EventHandle event = streams().create_event();
  EXPECT_FALSE(streams().in_capture(stream));
  streams().record(event, stream);
  streams().destroy_stream(stream);
  std::thread([&] {
    streams().wait(event);
    EXPECT_TRUE(streams().query(event));
    streams().record_device(event);
    streams().wait(event);
    EXPECT_TRUE(streams().query(event));
  }).join();
  streams().destroy_event(event);
}

TEST_P(PageContract, CarriesTheHeapThroughFragmentationAndTrim) {
  Instance runtime(backend(), {.strategy = StrategyName::paged, .hard_limit = 256 * mib});
  LockedHeap& allocator = runtime.heaps.at(0);
  std::vector<void*> buffers(8);
  for (void*& buffer : buffers) buffer = allocator.allocate(32 * mib, nullptr);
  for (std::size_t i = 0; i < buffers.size(); i += 2) allocator.free(buffers[i], nullptr);
  allocator.free(allocator.allocate(128 * mib, nullptr), nullptr);
  EXPECT_TRUE(fails(Cause::out_of_memory, "limit 256.00 MiB",
                    [&] { allocator.allocate(129 * mib, nullptr); }));
  for (std::size_t i = 1; i < buffers.size(); i += 2) allocator.free(buffers[i], nullptr);
  trim(allocator, 0);
  verify(*HeapLock(allocator));
  EXPECT_EQ(allocator.stats().held.all.current(), 0);
}

INSTANTIATE_TEST_SUITE_P(Backends, Contract, testing::ValuesIn(backend_names()), name_of_backend);
INSTANTIATE_TEST_SUITE_P(Backends, PageContract, testing::ValuesIn(backend_names()),
                         name_of_backend);

}  // namespace
}  // namespace snug
