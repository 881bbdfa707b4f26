// Copies and fills between all kinds of memory, against plain loops on the host.
#include <algorithm>
#include <random>

#include "contract/fixture.hpp"

namespace snug {
namespace {

class CopyContract : public PerBackend {
 protected:
  // Every backend's pages end at a multiple of 4 MiB, so the middle of an area is a page boundary.
  static constexpr std::size_t area_size = 8 * mib;
  static constexpr std::size_t window = 96 * kib;

  struct Area {
    Address address = 0;
    Bytes expected;  // Of the window around the middle.

    [[nodiscard]] Address start() const { return address + ((area_size - window) / 2); }
  };

  void SetUp() override {
    PerBackend::SetUp();
    if (IsSkipped()) return;
    const bool has_pages = backend()->device(0).memory(Kind::device).traits().granularity != 0;
    runtime = std::make_unique<Instance>(
        backend(), Settings{.strategy = has_pages ? StrategyName::paged : StrategyName::automatic});
    stream = streams().create_stream();
    register_host(*runtime, {to_address(registered.data()), area_size}, 0, false);
    add(ordinary.data());
    add(registered.data());
    for (const Kind kind : kinds) {
      if (may_use(kind)) add(runtime->heaps.at(0, kind).allocate(area_size, stream));
    }
    add(scattered_buffer());
  }

  void TearDown() override {
    if (!runtime) return;
    runtime.reset();
    streams().destroy_stream(stream);
  }

  // Where pages can be lent, its halves lie in pages that are not neighbours.
  void* scattered_buffer() {
    LockedHeap& heap = runtime->heaps.at(0);
    std::vector<void*> parts(4);
    for (void*& part : parts) part = heap.allocate(area_size / 2, stream);
    heap.free(parts[0], stream);
    heap.free(parts[2], stream);
    set_memory_limit(heap, heap.stats().held.all.current());
    void* buffer = heap.allocate(area_size, stream);
    EXPECT_EQ(heap.stats().counts.loans, heap.memory().traits().can_alias ? 1 : 0);
    return buffer;
  }

  void add(void* memory) {
    Area& area = areas.emplace_back(Area{to_address(memory), Bytes(window)});
    std::ranges::generate(area.expected, [&] { return static_cast<unsigned char>(random()); });
    upload(*runtime, to_pointer(area.start()), area.expected, stream);
  }

  bool matches(const Area& area) {
    return download(*runtime, to_pointer(area.start()), window, stream) == area.expected;
  }

  std::size_t below(std::size_t bound) { return random() % bound; }
  Route some_route() { return {0, stream, below(2) == 0}; }

  // Within the window, and mostly across its middle.
  Layout some_layout(const Area& area, const Shape& shape) {
    Layout layout{.x = below(3) * below(20), .y = below(2) * below(4), .z = below(3)};
    layout.pitch = layout.x + shape.width + (below(2) * below(40));
    layout.rows = layout.y + shape.height + (below(2) * below(4));
    const std::size_t size = layout.pitch * layout.rows * (layout.z + shape.depth);
    layout.address = area.start() + (window / 2) - below(size + 1);
    return layout;
  }

  static std::size_t offset(const Area& area, const Layout& at, std::size_t x, std::size_t y,
                            std::size_t z) {
    return at.address - area.start() + at.x + x + (at.pitch * (at.y + y + (at.rows * (at.z + z))));
  }

  Bytes ordinary = Bytes(area_size);
  Bytes registered = Bytes(area_size);
  std::unique_ptr<Instance> runtime;
  StreamHandle stream = nullptr;
  std::vector<Area> areas;
  std::mt19937 random{2};
};

TEST_P(CopyContract, RandomBoxesMatchAPlainLoop) {
  for (int round = 0; round < 600; ++round) {
    Area& to = areas[below(areas.size())];
    const Area& from = areas[below(areas.size())];
    if (&to == &from) continue;
    const Shape shape{below(200), below(12), below(6)};
    const Layout destination = some_layout(to, shape);
    const Layout source = some_layout(from, shape);
    copy_shape(*runtime, destination, source, shape, some_route());
    for (std::size_t i = 0; i < shape.width * shape.height * shape.depth; ++i) {
      const std::size_t x = i % shape.width;
      const std::size_t y = i / shape.width % shape.height;
      const std::size_t z = i / shape.width / shape.height;
      to.expected.at(offset(to, destination, x, y, z)) =
          from.expected.at(offset(from, source, x, y, z));
    }
    ASSERT_TRUE(matches(to)) << "round " << round;
  }
}

TEST_P(CopyContract, EveryPairOfKindsCopiesWhatAPlainLoopDoes) {
  for (Area& to : areas) {
    for (const Area& from : areas) {
      if (&to == &from) continue;
      const std::size_t size = (window / 2) + below(window / 2);
      const std::size_t at = below(window - size);
      const std::size_t source = below(window - size);
      copy_bytes(*runtime, to.start() + at, from.start() + source, size, some_route());
      for (std::size_t i = 0; i < size; ++i) to.expected[at + i] = from.expected[source + i];
      ASSERT_TRUE(matches(to));
    }
  }
}

TEST_P(CopyContract, FillsOfAnyPatternMatchAPlainLoop) {
  for (Area& area : areas) {
    for (const std::size_t width : {1U, 2U, 3U, 4U, 4U, 8U, 8U, 128U}) {
      std::vector<std::byte> pattern(width);
      const std::size_t period = std::size_t{1} << below(8);
      for (std::size_t i = 0; i < width; ++i) {
        pattern[i] = i < period ? static_cast<std::byte>(random()) : pattern[i - period];
      }
      const std::size_t at = align_down(below(window / 2), std::size_t{1} << below(4));
      const std::size_t size = width * below(window / 2 / width);
      fill_pattern(*runtime, {area.start() + at, size}, pattern, some_route());
      for (std::size_t i = 0; i < size; ++i)
        area.expected[at + i] = std::to_integer<unsigned char>(pattern[i % width]);
      ASSERT_TRUE(matches(area)) << width;
    }
  }
}

TEST_P(CopyContract, ABoxMayEndWithItsBufferButNotAByteLater) {
  const Shape shape{100, 3, 2};
  const std::size_t reach = (((4 + 2) * 128) + 100);
  for (const Area& area : std::span(areas).subspan(1)) {
    const Layout edge{.address = area.address + area_size - reach, .pitch = 128, .rows = 4};
    const Layout over{.address = edge.address + 1, .pitch = 128, .rows = 4};
    const Layout inside{.address = areas[0].start()};
    copy_shape(*runtime, edge, inside, shape, some_route());
    const Bytes before = download(*runtime, to_pointer(edge.address), reach, stream);
    EXPECT_EQ(before.back(), areas[0].expected[599]);

    const auto refused = [](const auto& call) {
      return fails(Cause::invalid_argument, "out of bounds", call);
    };
    EXPECT_TRUE(refused([&] { copy_shape(*runtime, over, inside, shape, some_route()); }));
    EXPECT_TRUE(refused([&] { copy_shape(*runtime, inside, over, shape, some_route()); }));
    EXPECT_TRUE(
        refused([&] { copy_bytes(*runtime, over.address, inside.address, reach, some_route()); }));
    EXPECT_TRUE(refused([&] {
      fill_pattern(*runtime, {over.address, reach}, std::array{std::byte{}}, some_route());
    }));
    EXPECT_EQ(download(*runtime, to_pointer(edge.address), reach, stream), before);
    EXPECT_TRUE(matches(areas[0]));
  }
}

TEST_P(CopyContract, ForeignPointersAreKnownByTheirDriver) {
  Instance stranger(backend(), {});
  EXPECT_EQ(locate(stranger, areas[0].start()).kind, std::nullopt);
  EXPECT_EQ(locate(stranger, 0).kind, std::nullopt);
  for (const Area& area : std::span(areas).subspan(2)) {
    const Kind kind = locate(*runtime, area.start()).kind.value_or(Kind::device);
    const Place place = locate(stranger, area.start());
    EXPECT_EQ(place.heap, nullptr);
    if (backend()->has_driver()) {
      EXPECT_TRUE(place.kind == kind || (is_pinned(kind) && place.kind == Kind::pinned));
    }
    EXPECT_TRUE(download(stranger, to_pointer(area.start()), window, stream) == area.expected);
  }
}

TEST_P(CopyContract, RegisteringCanBeUndoneAndDoneAgain) {
  const Span span{to_address(registered.data()), area_size};
  EXPECT_TRUE(locate(*runtime, span.end() - 1).registered);
  EXPECT_TRUE(fails(Cause::invalid_argument, "registered memory already",
                    [&] { register_host(*runtime, span, 0, false); }));
  runtime->registrations.remove(span.address);
  EXPECT_EQ(locate(*runtime, span.address).kind, std::nullopt);
  EXPECT_TRUE(fails(Cause::invalid_pointer, "no registration",
                    [&] { runtime->registrations.remove(span.address); }));
  register_host(*runtime, span, 0, true);
  EXPECT_EQ(locate(*runtime, span.address).kind, Kind::pinned);
  EXPECT_TRUE(matches(areas[1]));
}

INSTANTIATE_TEST_SUITE_P(Backends, CopyContract, testing::ValuesIn(backend_names()),
                         name_of_backend);

}  // namespace
}  // namespace snug
