// The other tests are only as strict as `sim`, so each of its rules is shown to bite.
#include "backend/sim/sim_backend.hpp"
#include "support/failure.hpp"

namespace snug::sim {
namespace {

constexpr std::size_t chunk = 4 * mib;

// One page, mapped at the start of a range.
struct Machine {
  explicit Machine(const Options& options = {}) : backend(options) {
    memory.map(range, chunk, page);
    memory.set_access(range, chunk);
  }

  template <typename Call>
  testing::AssertionResult refuses(const char* rule, const Call& call) {
    const std::size_t before = backend.violations().size();
    auto result = fails(Cause::driver, rule, call);
    EXPECT_EQ(backend.violations().size(), before + 1);
    return result;
  }

  SimBackend backend;
  SimDevice& device = backend.device(0);
  SimMemory& memory = device.memory();
  SimStreams& streams = device.streams();
  Address range = memory.reserve(4 * chunk);
  PageHandle page = memory.create_page(chunk);
};

TEST(Sim, RefusesWhatDriversForbid) {
  Machine m;
  EXPECT_TRUE(m.refuses("granularity", [&] { m.memory.create_page(mib); }));
  EXPECT_TRUE(
      m.refuses("granularity", [&] { m.memory.map(m.range + chunk + mib, chunk, m.page); }));
  EXPECT_TRUE(m.refuses("whole page", [&] { m.memory.map(m.range + chunk, chunk / 2, m.page); }));
  EXPECT_TRUE(
      m.refuses("over a mapping", [&] { m.memory.map(m.range + (chunk / 2), chunk, m.page); }));
  EXPECT_TRUE(m.refuses("outside", [&] { m.memory.map(m.range + (4 * chunk), chunk, m.page); }));
  EXPECT_TRUE(m.refuses("whole mapping", [&] { m.memory.unmap(m.range, chunk / 2); }));
  EXPECT_TRUE(m.refuses("mapped page", [&] { m.memory.release_page(m.page, chunk); }));
  EXPECT_TRUE(m.refuses("has mappings", [&] { m.memory.unreserve(m.range, 4 * chunk); }));
  EXPECT_TRUE(m.refuses("unmapped", [&] { m.device.launch(nullptr, m.range, chunk + 1); }));
  m.memory.map(m.range + chunk, chunk, m.page);
  EXPECT_TRUE(m.refuses("without access", [&] { m.device.launch(nullptr, m.range + chunk, 1); }));
}

TEST(Sim, RefusesAliasesWhereTheDeviceHasNone) {
  Options options;
  options.traits.can_alias = false;
  Machine m(options);
  EXPECT_TRUE(m.refuses("alias", [&] { m.memory.map(m.range + chunk, chunk, m.page); }));
}

TEST(Sim, SeesQueuedWorkThroughEveryViewOfAPage) {
  Machine m;
  const Address alias = m.range + chunk;
  m.memory.map(alias, chunk, m.page);
  m.memory.set_access(alias, chunk);
  StreamHandle stream = m.streams.create_stream();
  m.device.launch(stream, m.range, kib);

  m.device.claim(stream, alias, chunk);
  m.device.claim(nullptr, alias + kib, kib);
  EXPECT_TRUE(m.refuses("reused", [&] { m.device.claim(nullptr, alias, 1); }));
  EXPECT_TRUE(m.refuses("queued work", [&] { m.memory.unmap(m.range, chunk); }));
  m.streams.finish(stream);
  m.device.claim(nullptr, alias, chunk);
  m.memory.unmap(m.range, chunk);
}

TEST(Sim, DestroyedStreamsKeepWorkingAndTheirHandlesComeBack) {
  Machine m;
  StreamHandle stream = m.streams.create_stream();
  const EventHandle event = m.streams.create_event();
  m.device.launch(stream, m.range, chunk);
  m.streams.record(event, stream);
  m.streams.destroy_stream(stream);
  EXPECT_TRUE(m.refuses("destroyed stream", [&] { m.streams.identify(stream); }));

  EXPECT_EQ(m.streams.create_stream(), stream);
  EXPECT_TRUE(m.refuses("reused", [&] { m.device.claim(stream, m.range, chunk); }));
  EXPECT_FALSE(m.streams.query(event));
  m.streams.wait(event);
  EXPECT_TRUE(m.streams.query(event));
}

TEST(Sim, ProtectsCaptures) {
  Machine m;
  StreamHandle stream = m.streams.create_stream();
  const EventHandle event = m.streams.create_event();
  m.streams.set_capturing(stream, true);
  EXPECT_TRUE(m.streams.identify(stream).capturing);
  EXPECT_TRUE(m.refuses("capturing", [&] { m.streams.record(event, stream); }));
  EXPECT_TRUE(m.refuses("capturing", [&] { m.streams.record_device(event); }));
}

TEST(Sim, FailsTheChosenCallOnce) {
  Machine m;
  m.backend.inject(Call::info, 1, Cause::out_of_memory);
  m.memory.info();
  EXPECT_TRUE(fails(Cause::out_of_memory, "injected", [&] { m.memory.info(); }));
  m.memory.info();
  EXPECT_EQ(m.backend.calls(Call::info), 3);
}

}  // namespace
}  // namespace snug::sim
