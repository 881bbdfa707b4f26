// Eight threads free each other's buffers, while everything else that takes a heap's lock goes on.
#include <atomic>
#include <mutex>
#include <random>
#include <shared_mutex>

#include "support/rig.hpp"
#include "support/sanitizer.hpp"
#include "support/threads.hpp"

namespace snug {
namespace {

// Where threads leave buffers for each other. The simulated driver reports any early reuse.
class Exchange {
 public:
  struct Parcel {
    void* pointer = nullptr;
    std::size_t size = 0;
  };

  explicit Exchange(Rig& rig) : rig_(rig) {}

  // The kernel that is queued on the buffer is still running when another thread frees it.
  Parcel make(std::size_t size, StreamHandle stream) {
    const Parcel parcel{rig_.use(size, stream), size};
    ++made_;
    record_stream(rig_.allocator, parcel.pointer, stream);
    return parcel;
  }

  Parcel swap(std::size_t slot, Parcel parcel) {
    const std::scoped_lock lock(mutex_);
    return std::exchange(slots_.at(slot % slots_.size()), parcel);
  }

  void finish(const Parcel& parcel, StreamHandle stream, bool deferred) {
    if (parcel.pointer == nullptr) return;
    rig_.launch(parcel.pointer, parcel.size, stream);
    if (!deferred) {
      rig_.runtime->free(parcel.pointer, stream);
      return;
    }
    record_stream(rig_.allocator, parcel.pointer, stream);
    rig_.runtime->free_deferred(parcel.pointer);
  }

  void empty() {
    for (std::size_t slot = 0; slot < slots_.size(); ++slot) finish(swap(slot, {}), nullptr, false);
  }

  [[nodiscard]] std::uint64_t made() const { return made_; }

 private:
  Rig& rig_;
  std::mutex mutex_;
  std::array<Parcel, 24> slots_{};
  std::atomic<std::uint64_t> made_ = 0;
};

// Whether it failed for this cause. Any other is thrown on.
template <typename Call>
bool refused(Cause cause, const Call& call) {
  try {
    call();
    return false;
  } catch (const Failure& failure) {
    if (failure.cause() != cause) throw;
    return true;
  }
}

void change_a_limit(Rig& rig, std::mt19937_64& random) {
  const std::size_t bytes = random() % 3 == 0 ? unlimited : random() % (512 * mib);
  switch (random() % 6) {
    case 0:
      refused(Cause::invalid_argument, [&] { set_hard_limit(rig.allocator, bytes); });
      break;
    case 1:
      set_memory_limit(rig.allocator, bytes);
      break;
    case 2:
      set_cache_limit(rig.allocator, bytes);
      break;
    case 3:
      set_release_threshold(rig.allocator, bytes);
      break;
    case 4:
      rig.runtime->set_idle_reclaim(std::chrono::milliseconds(1 + (random() % 2)));
      break;
    default:
      trim(rig.allocator, bytes);
      verify(*HeapLock(rig.allocator));
  }
}

// What each thread does. A request may run out of memory, and nothing else may fail.
template <typename Between>
void trade(Rig& rig, Exchange& exchange, std::size_t index, const Between& between) {
  std::mt19937_64 random(index);
  StreamHandle stream = rig.streams.create_stream();
  if (index % 2 == 0) rig.runtime->attachments.attach(0, stream);
  for (int i = 0; i < (under_sanitizer ? 250 : 1500); ++i) {
    const std::size_t size = 1 + (random() % (i % 2 == 0 ? mib : 24 * mib));
    Exchange::Parcel parcel;
    refused(Cause::out_of_memory, [&] { parcel = exchange.make(size, stream); });
    exchange.finish(exchange.swap(random(), parcel), stream, random() % 4 == 0);
    if (random() % 8 == 0) rig.streams.finish(stream);
    between(random);
  }
}

void expect_all_given_back(Rig& rig, Exchange& exchange) {
  exchange.empty();
  trim(rig.allocator, 0);
  EXPECT_GT(exchange.made(), 200);
  EXPECT_EQ(rig.allocator.stats().counts.frees, exchange.made());
  EXPECT_EQ(rig.held(), 0);
}

TEST(ThreadsInContention, FreeEachOthersBuffersWhileLimitsChangeAndIdleReclaimRuns) {
  for (const StrategyName strategy : strategies) {
    Rig rig({.capacity = gib},
            {.strategy = strategy, .idle_reclaim = std::chrono::milliseconds(1)});
    Exchange exchange(rig);
    // All stop now and then, or the heap would never be idle.
    std::shared_mutex pause;
    on_threads([&](std::size_t index) {
      trade(rig, exchange, index, [&](std::mt19937_64& random) {
        if (random() % 10 == 0) change_a_limit(rig, random);
        if (random() % 500 != 0) {
          const std::shared_lock pass(pause);
          return;
        }
        const std::scoped_lock stop(pause);
        std::this_thread::sleep_for(std::chrono::milliseconds(4));
      });
    });
    expect_all_given_back(rig, exchange);
  }
}

TEST(ThreadsInContention, RunHooksThatFreeAndAllocate) {
  Rig rig({.capacity = 96 * mib}, {.idle_reclaim = std::chrono::milliseconds(1)});
  Exchange exchange(rig);
  std::atomic<std::size_t> calls = 0;
  std::atomic<int> allocated_inside = 0;
  rig.runtime->hooks().add(
      [&](int, std::size_t) { exchange.finish(exchange.swap(++calls, {}), nullptr, false); });
  rig.runtime->hooks().add([&](int, std::size_t) {
    const bool short_too = refused(Cause::out_of_memory, [&] {
      exchange.finish(exchange.swap(++calls, exchange.make(kib, nullptr)), nullptr, true);
    });
    allocated_inside += short_too ? 0 : 1;
  });
  on_threads([&](std::size_t index) { trade(rig, exchange, index, [](std::mt19937_64&) {}); });
  EXPECT_GT(allocated_inside, 0);
  expect_all_given_back(rig, exchange);
}

}  // namespace
}  // namespace snug
