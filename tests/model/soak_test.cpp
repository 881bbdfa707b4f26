// A long job whose shapes keep changing and whose streams keep coming and going must not creep.
// SNUG_SOAK_STEPS=N sets its length.
#include <cstdlib>
#include <deque>

#include "model/dice.hpp"
#include "model/host_memory.hpp"
#include "support/rig.hpp"
#include "support/sanitizer.hpp"

namespace snug::model {
namespace {

struct Footprint {
  std::size_t held = 0;
  std::size_t addresses = 0;
  std::size_t mappings = 0;
  std::size_t events = 0;
  std::size_t host = 0;  // The simulated driver's own records included.
};

struct Habit {
  const char* name = "";
  bool as_allocated = false;
  bool graphs = false;
  bool stream_ids = true;
  StrategyName strategy = StrategyName::paged;
};

// Each step is one request of a server: buffers of a new shape, one of which outlives it.
class Server {
 public:
  Server(Rig& rig, const Habit& habit) : rig_(rig), habit_(habit) {
    for (StreamHandle& stream : streams_) stream = rig_.streams.create_stream();
  }

  void step() {
    if (dice_.one_in(500)) scale_ = 1 + dice_.below(16 * mib);
    const std::size_t lane = dice_.below(streams_.size());
    if (dice_.one_in(10)) replace(streams_.at(lane));
    StreamHandle stream = streams_.at(lane);
    void* scratch = rig_.use(1 + dice_.below(4 * scale_), stream);
    const std::size_t size = 1 + dice_.below(dice_.one_in(2) ? 64 * kib : scale_);
    void* result = rig_.use(size, stream);
    free(scratch, stream);

    // It is freed later, on whichever stream, when its own may be gone.
    record_stream(rig_.allocator, result, stream);
    record_stream(rig_.allocator, weights_, stream);
    kept_.push_back(result);
    if (kept_.size() > 32) {
      std::swap(kept_[dice_.below(kept_.size())], kept_.front());
      free(kept_.front(), stream);
      kept_.pop_front();
    }
    if (habit_.graphs && dice_.one_in(50)) replace_graph(stream);
    if (dice_.one_in(4) || ++paused_steps_ == longest_pause) {
      paused_steps_ = 0;
      rig_.streams.finish_all(4);
    }
  }

  [[nodiscard]] std::size_t users_of_weights() const {
    const HeapLock heap(rig_.allocator);
    return heap->pending.users_of(heap.live_block(weights_, "look at")).streams.size();
  }

 private:
  // Queued work keeps its memory, so no bound would hold if the device could pause for any time.
  static constexpr int longest_pause = 16;

  void free(void* buffer, StreamHandle stream) {
    habit_.as_allocated ? rig_.runtime->free_device_synced(buffer) : rig_.free(buffer, stream);
  }

  void replace(StreamHandle& stream) {
    rig_.runtime->attachments.detach(0, stream);
    rig_.streams.destroy_stream(stream);
    stream = rig_.streams.create_stream();
    if (dice_.one_in(2)) rig_.runtime->attachments.attach(0, stream);
  }

  void replace_graph(StreamHandle stream) {
    graphs_.push_back(rig_.new_pool());
    rig_.capture(graphs_.back(), {stream}, [&] {
      free(rig_.allocator.allocate(scale_, stream), stream);
      record_stream(rig_.allocator, weights_, stream);
    });
    if (graphs_.size() <= 4) return;
    rig_.runtime->graphs.release_pool(graphs_.front());
    graphs_.pop_front();
  }

  Rig& rig_;
  const Habit habit_;
  Dice dice_{1};
  void* weights_ = rig_.allocate(mib);  // Every stream and graph uses it.
  std::size_t scale_ = mib;
  int paused_steps_ = 0;
  std::array<StreamHandle, 4> streams_{};
  std::deque<void*> kept_;
  std::deque<PoolId> graphs_;
};

class Soak : public testing::TestWithParam<Habit> {};

// The bounds do not depend on the number of steps.
TEST_P(Soak, EverythingStaysBounded) {
  const char* chosen = std::getenv("SNUG_SOAK_STEPS");
  constexpr std::size_t usual = under_sanitizer ? 1'000 : 25'000;
  const std::size_t steps = chosen != nullptr ? std::stoull(chosen) : usual;
  const std::size_t host_before = host_memory::bytes_in_use();
  Rig rig({.stream_ids = GetParam().stream_ids}, {.strategy = GetParam().strategy});
  Server server(rig, GetParam());
  Footprint most;
  for (std::size_t step = 1; step <= steps; ++step) {
    server.step();
    const sim::Outstanding taken = rig.outstanding();
    most = {std::max(most.held, taken.page_bytes), std::max(most.addresses, taken.reserved_bytes),
            std::max(most.mappings, taken.mappings),
            std::max(most.events, rig.streams.event_count()),
            std::max(most.host, host_memory::bytes_in_use() - host_before)};
    if (step != steps / 4 && step != steps) continue;
    fmt::print(
        "most in {} steps: live {} MiB, held {} MiB, addresses {} GiB, mappings {}, events {}, "
        "host {} KiB\n",
        step, rig.allocator.stats().live.all.peak() / mib, most.held / mib, most.addresses / gib,
        most.mappings, most.events, most.host / kib);
  }
  // Segments are each for one stream, and stay until the heap has forgotten it.
  EXPECT_LE(most.held, GetParam().strategy == StrategyName::paged ? 1200 * mib : 12 * gib);
  EXPECT_LE(most.addresses, 2500 * gib);
  EXPECT_LE(most.mappings, 12'000);
  EXPECT_LE(most.events, 400);
  EXPECT_LE(server.users_of_weights(), 32);
  EXPECT_LE(most.host, 24 * mib);
}

// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest's name.
void PrintTo(const Habit& habit, std::ostream* out) {
  *out << habit.name;
}

INSTANTIATE_TEST_SUITE_P(
    Sim, Soak,
    testing::Values(Habit{.name = "Plain"}, Habit{.name = "AsAllocated", .as_allocated = true},
                    Habit{.name = "Graphs", .graphs = true},
                    Habit{.name = "RecycledIds", .stream_ids = false},
                    Habit{.name = "Segments", .strategy = StrategyName::segments}),
    [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace snug::model
