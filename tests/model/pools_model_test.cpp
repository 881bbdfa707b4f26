// Random programs with pools, graphs and sleep. SNUG_MODEL_SEEDS=N runs more of them.
#include <cstdlib>
#include <list>
#include <random>

#include "support/picture.hpp"
#include "support/rig.hpp"

namespace snug {
namespace {

class PoolUser {
 public:
  PoolUser(Rig& rig, std::uint64_t seed, bool may_sleep)
      : rig_(rig), random_(seed), may_sleep_(may_sleep) {
    rig_.allocator.add_observer({}, [this](const Notice& notice) { picture_.apply(notice); });
  }
  ~PoolUser() { rig_.allocator.remove_observer({}); }
  PoolUser(const PoolUser&) = delete;
  PoolUser& operator=(const PoolUser&) = delete;

  void step() {
    try {
      act();
    } catch (const Failure& failure) {
      if (failure.cause() != Cause::out_of_memory) throw;
      while (buffers_.size() > 4) free_one();
      if (!graphs_.empty()) delete_graph();
    }
  }

  void finish() {
    while (!graphs_.empty()) delete_graph();
    while (!buffers_.empty()) free_one();
    rig_.allocator.trim(0);
    EXPECT_EQ(rig_.outstanding(), sim::Outstanding());
    EXPECT_TRUE(picture_.consistent());
  }

 private:
  struct Buffer : Span {
    StreamHandle stream = nullptr;
  };

  struct Graph {
    PoolId pool = no_pool;
    std::vector<Span> touched;
  };

  std::size_t below(std::size_t bound) { return random_() % bound; }
  StreamHandle some_stream() { return streams_.at(below(streams_.size())); }
  std::size_t some_size() { return 1 + below(below(3) == 0 ? mib : 60 * mib); }

  void act() {
    const std::size_t dice = below(100);
    if (dice < 36) {
      StreamHandle stream = some_stream();
      const std::size_t size = some_size();
      void* pointer = rig_.use_in(below(2) == 0 ? tagged_ : no_pool, size, stream);
      require_apart({to_address(pointer), size});
      buffers_.push_back({{to_address(pointer), size}, stream});
    } else if (dice < 70) {
      if (!buffers_.empty()) free_one();
    } else if (dice < 73) {
      capture();
    } else if (dice < 76) {
      if (!graphs_.empty()) delete_graph();
    } else if (dice < 84) {
      if (!graphs_.empty()) launch(graphs_[below(graphs_.size())]);
    } else if (dice < 97) {
      rig_.streams.finish(some_stream(), below(20));
    } else if (dice < 99) {
      rig_.allocator.trim(0);
      rig_.allocator.verify();
    } else if (may_sleep_) {
      nap();
    }
  }

  void free_one() {
    std::swap(buffers_[below(buffers_.size())], buffers_.back());
    const Buffer buffer = buffers_.back();
    buffers_.pop_back();
    // Unannounced work on another stream, which the buffer's own then waits for.
    if (StreamHandle other = some_stream(); !asleep_ && below(2) == 0) {
      rig_.device.launch(other, buffer.address, buffer.size);
      const Event done(rig_.streams);
      rig_.streams.record(done.handle(), other);
      rig_.runtime->free_warily(to_pointer(buffer.address));
      rig_.streams.order_after(buffer.stream, done.handle());
    } else {
      rig_.runtime->free_warily(to_pointer(buffer.address));
    }
  }

  // No live buffer, and nothing that a graph may write, has any of these bytes.
  void require_apart(Span span) {
    const auto own = rig_.device.memory().resolve(span.address, span.size);
    const auto check = [&](Span other) {
      const auto theirs = rig_.device.memory().resolve(other.address, other.size);
      if (std::ranges::find_first_of(own, theirs, &sim::Extent::overlaps) == own.end()) return;
      throw std::logic_error("memory overlaps");
    };
    for (const Buffer& buffer : buffers_) check(buffer);
    for (const Graph& graph : graphs_) std::ranges::for_each(graph.touched, check);
  }

  void capture() {
    Graph graph{rig_.new_pool({.tag = below(2) == 0 ? "night" : ""}), {}};
    StreamHandle stream = streams_.at(1 + below(streams_.size() - 1));
    rig_.capture(graph.pool, {stream}, [&] {
      if (!buffers_.empty()) {
        const Buffer& input = buffers_[below(buffers_.size())];
        rig_.allocator.record_stream(to_pointer(input.address), stream);
        graph.touched.push_back(input);
      }
      std::list<void*> live;
      try {
        for (int i = 0; i < 10; ++i) {
          const std::size_t size = some_size();
          live.push_back(rig_.allocator.allocate(size, stream));
          require_apart(graph.touched.emplace_back(Span{to_address(live.back()), size}));
          if (below(3) == 0) continue;
          if (below(2) == 0) live.reverse();
          rig_.free(live.back(), stream);
          live.pop_back();
        }
      } catch (const Failure& failure) {
        if (failure.cause() != Cause::out_of_memory) throw;
      }
      for (void* pointer : live) rig_.free(pointer, stream);
    });
    graphs_.push_back(std::move(graph));
  }

  void launch(const Graph& graph) {
    StreamHandle stream = some_stream();
    for (const Span& span : graph.touched) rig_.device.launch(stream, span.address, span.size);
  }

  void delete_graph() {
    std::swap(graphs_[below(graphs_.size())], graphs_.back());
    rig_.runtime->release_pool(graphs_.back().pool);
    graphs_.pop_back();
  }

  void nap() {
    rig_.runtime->sleeping().sleep("night", /*keep_contents=*/false);
    asleep_ = true;
    EXPECT_EQ(rig_.runtime->sleeping().info("night").held, 0);
    for (std::size_t i = below(4); i > 0 && !buffers_.empty(); --i) free_one();
    if (!graphs_.empty() && below(2) == 0) delete_graph();
    rig_.free(rig_.allocate(mib));
    rig_.allocator.verify();
    rig_.runtime->sleeping().wake("night");
    asleep_ = false;
  }

  Rig& rig_;
  std::mt19937_64 random_;
  const bool may_sleep_;
  bool asleep_ = false;
  const PoolId tagged_ = rig_.new_pool({.tag = "night"});
  const std::array<StreamHandle, 4> streams_{nullptr, rig_.attached_stream(),
                                             rig_.attached_stream(), rig_.streams.create_stream()};
  std::vector<Buffer> buffers_;
  std::vector<Graph> graphs_;
  Picture picture_;
};

TEST(PoolsModel, NothingOverlapsOrIsUnmappedUnderAGraph) {
  const char* chosen = std::getenv("SNUG_MODEL_SEEDS");
  const std::uint64_t seeds = chosen != nullptr ? std::strtoull(chosen, nullptr, 10) : 3;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    for (const StrategyName strategy : strategies) {
      SCOPED_TRACE(fmt::format("seed {}, {}", seed, name_of(strategy)));
      Rig rig({.capacity = seed % 2 == 0 ? gib : 8 * gib, .stream_ids = seed % 3 != 2},
              {.strategy = strategy});
      PoolUser user(rig, seed, strategy == StrategyName::paged);
      for (int step = 0; step < 1200; ++step) user.step();
      user.finish();
    }
  }
}

}  // namespace
}  // namespace snug
